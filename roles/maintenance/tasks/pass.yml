---
- name: Queue the batches # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_fact:
    __maintenance_queue: "{{ __maintenance_survey.batches }}"
    __maintenance_cordoned: "{{ __maintenance_survey.cordoned }}"

# Each turn takes the batch that is then first in the queue.
- name: Take them in batches
  ansible.builtin.include_tasks: batch.yml
  loop: "{{ range(1, __maintenance_survey.batches | length + 1) | list }}"
  loop_control:
    loop_var: __maintenance_turn

- name: End the pass # noqa: run-once[task]
  run_once: true
  delegate_to: localhost
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  block:
    - name: Rebalance the pods
      when: maintenance_rebalance | bool
      evenkeel.k8s.k8s_deschedule:
      register: __maintenance_rebalanced

    - name: Give up the lock, and forget a pass that has no id
      evenkeel.k8s.private_maintenance:
        step: conclude
        nodes: "{{ __maintenance_survey.nodes }}"
