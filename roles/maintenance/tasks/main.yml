---
- name: Check the spelling of the variables
  any_errors_fatal: true
  evenkeel.k8s.private_role:
    step: spelling
    prefixes: [maintenance_, rebalance_namespaces, rebalance_exclude_namespaces, rebalance_node_selector]

- name: Note when the pass began # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_fact:
    __maintenance_settings: >-
      {{ {'report_dir': maintenance_report_dir}
         | evenkeel.k8s.private_settings('maintenance', evenkeel_cluster_name | default('localhost', true)) }}
    __maintenance_finished: false
    __maintenance_cordoned: null # unknown, so that a pass that fails early leaves an earlier one's alert alone
    __maintenance_drained: []
    __maintenance_rebalanced: {}
    __maintenance_records: []

- name: Maintain the nodes
  any_errors_fatal: true
  module_defaults:
    evenkeel.k8s.private_maintenance: "{{ maintenance_connection | combine(__maintenance_pass) }}"
    evenkeel.k8s.k8s_drain: "{{ maintenance_connection | combine(__maintenance_drain) }}"
    evenkeel.k8s.k8s_deschedule: >-
      {{ maintenance_connection | combine({'surge': true}, [__maintenance_scope] | evenkeel.k8s.private_options,
           maintenance_drain | dict2items | selectattr('key', 'in', __maintenance_shared) | items2dict) }}
  block:
    - name: Check the variables
      when: __maintenance_faults is truthy
      ansible.builtin.fail:
        msg: "{{ __maintenance_faults | join(' ') }}"

    - name: Note which node this host is, and which tasks these are
      ansible.builtin.set_fact:
        __maintenance_own: "{{ maintenance_node_name }}"
        __maintenance_digest: "{{ (lookup('ansible.builtin.file', __maintenance_tasks) | hash('sha256'))[:12] }}"

    - name: Check or begin the pass, and find the nodes that are yet to do # noqa: run-once[task]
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
      when: __maintenance_survey.finished is truthy
      ansible.builtin.debug:
        msg: >-
          An earlier run has finished {{ __maintenance_survey.finished | join(', ') }}.
          To start over, set a new maintenance_id.

    # Not in check mode, where a task of yours that ignores it would run on a node that was not drained.
    - name: Patch the nodes
      when: not ansible_check_mode
      ansible.builtin.include_tasks: pass.yml

    - name: Note that the pass is complete # noqa: run-once[task]
      run_once: true
      ansible.builtin.set_fact:
        __maintenance_finished: true
  always:
    - name: Sum up the pass # noqa: run-once[task]
      run_once: true
      delegate_to: localhost
      vars: *controller
      when: __maintenance_records is truthy
      evenkeel.k8s.private_maintenance:
        step: summary
        records: "{{ __maintenance_records }}"

    - name: Report the pass # noqa: run-once[task]
      run_once: true
      delegate_to: localhost
      vars:
        <<: *controller
        __evenkeel_role: maintenance
      ansible.builtin.import_tasks: ../../rebalance/tasks/report.yml
