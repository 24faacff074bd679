---
- name: Check the spelling of the variables
  any_errors_fatal: true
  evenkeel.k8s.private_role:
    step: spelling
    prefixes: [maintenance_]

- name: Maintain the nodes
  any_errors_fatal: true
  module_defaults:
    evenkeel.k8s.private_maintenance: "{{ maintenance_connection | combine(__maintenance_pass) }}"
    evenkeel.k8s.k8s_drain: "{{ maintenance_connection | combine(__maintenance_drain) }}"
    evenkeel.k8s.k8s_deschedule: >-
      {{ maintenance_connection | combine({'surge': true},
           maintenance_drain | dict2items | selectattr('key', 'in', __maintenance_shared) | items2dict) }}
  block:
    - name: Check the variables
      when: __maintenance_faults is truthy
      ansible.builtin.fail:
        msg: "{{ __maintenance_faults | join(' ') }}"

    - name: Note which node this host is, and which tasks these are
      ansible.builtin.set_fact:
        __maintenance_own: "{{ maintenance_node_name }}"
        __maintenance_blocked: []
        __maintenance_digest: "{{ (lookup('ansible.builtin.file', __maintenance_tasks) | hash('sha256'))[:12] }}"

    - name: Begin the pass, and find the nodes that are yet to do # noqa: run-once[task]
      run_once: true
      delegate_to: localhost
      # An inventory of nodes often sets these for all hosts.
      vars: &controller
        ansible_connection: local
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      evenkeel.k8s.private_maintenance:
        step: survey
        nodes: "{{ __maintenance_nodes }}"
        selector: "{{ maintenance_selector }}"
        tasks: "{{ __maintenance_digest }}"
        batch_size: "{{ maintenance_batch_size }}"
      register: __maintenance_survey

    - name: Say which nodes are done already # noqa: run-once[task]
      run_once: true
      when: __maintenance_survey.todo | length < __maintenance_survey.nodes | length
      ansible.builtin.debug:
        msg: >-
          An earlier run has finished {{ __maintenance_survey.nodes | reject('in', __maintenance_survey.todo) | join(', ') }}.
          To start over, set a new maintenance_id.

    - name: Take them in batches
      ansible.builtin.include_tasks: batch.yml
      loop: "{{ __maintenance_survey.batches }}"
      loop_control:
        loop_var: __maintenance_batch

    - name: Sum up the check # noqa: run-once[task]
      run_once: true
      when: __maintenance_blocked is truthy
      ansible.builtin.fail:
        msg: >-
          {{ __maintenance_blocked | join(', ') }} could not be drained, or could not go down.
          The causes and their cures are above. The options that they name go into maintenance_drain.

    - name: End the pass # noqa: run-once[task]
      when: not ansible_check_mode
      run_once: true
      delegate_to: localhost
      vars: *controller
      block:
        - name: Rebalance the pods
          when: maintenance_rebalance | bool
          evenkeel.k8s.k8s_deschedule:

        - name: Give up the lock, and forget a pass that has no id
          evenkeel.k8s.private_maintenance:
            step: conclude
            nodes: "{{ __maintenance_survey.nodes }}"
