---
- name: Empty the batch # noqa: run-once[task]
  any_errors_fatal: true
  run_once: true
  delegate_to: localhost
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __maintenance_later: >-
      {{ __maintenance_survey.todo[__maintenance_survey.todo.index(__maintenance_batch | last) + 1 :] }}
  block:
    # In the role's own name, which is how it later tells its cordons from those of others.
    - name: Check and cordon {{ __maintenance_batch | join(', ') }}
      evenkeel.k8s.private_maintenance:
        step: cordon
        nodes: "{{ __maintenance_batch }}"
      register: __maintenance_spared
      ignore_errors: "{{ ansible_check_mode }}"

    - name: Drain {{ __maintenance_batch | join(', ') }}
      when: not ansible_check_mode
      evenkeel.k8s.k8s_drain:
        name: "{{ __maintenance_batch }}"
        avoid_nodes: "{{ __maintenance_later }}"
        allow_downtime_for: "{{ __maintenance_spared.allow_downtime_for }}"
      register: __maintenance_emptied

    - name: Wait until the cluster can spare {{ __maintenance_batch | join(', ') }}
      when: not ansible_check_mode
      evenkeel.k8s.private_maintenance:
        step: gate
        moves: "{{ __maintenance_emptied.moves }}"
        nodes: "{{ __maintenance_batch }}"
      register: __maintenance_gated

- name: Note that the check has failed # noqa: run-once[task]
  run_once: true
  when: __maintenance_spared is failed
  ansible.builtin.set_fact:
    __maintenance_blocked: "{{ __maintenance_blocked + __maintenance_batch }}"

# Not in check mode, where a task that ignores it would run on a node that was not drained.
- name: Run your tasks on the nodes, side by side
  when: not ansible_check_mode and __maintenance_own in __maintenance_batch
  vars:
    maintenance_node: "{{ __maintenance_own }}"
  ansible.builtin.include_tasks:
    file: "{{ __maintenance_tasks }}"
    apply:
      any_errors_fatal: true

- name: Run your tasks for each node
  when: not ansible_check_mode and not __maintenance_own
  ansible.builtin.include_tasks:
    file: "{{ __maintenance_tasks }}"
    apply:
      any_errors_fatal: true
  loop: "{{ [] if __maintenance_own else __maintenance_batch }}"
  loop_control:
    loop_var: maintenance_node

# A reboot is often a handler, and must not wait until the node has pods again.
- name: Run the handlers that your tasks have notified
  ansible.builtin.meta: flush_handlers

- name: Wait for and uncordon {{ __maintenance_batch | join(', ') }} # noqa: run-once[task]
  when: not ansible_check_mode
  any_errors_fatal: true
  run_once: true
  delegate_to: localhost
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  evenkeel.k8s.private_maintenance:
    step: finish
    # A host that has failed in a handler, or become unreachable, has left the play. Its node is not done.
    nodes: >-
      {{ __maintenance_batch if ansible_play_hosts | length == ansible_play_hosts_all | length
         else undef(hint='A host has failed, so this batch stays cordoned') }}
    tasks: "{{ __maintenance_digest }}"
    before: "{{ __maintenance_gated.before }}"
