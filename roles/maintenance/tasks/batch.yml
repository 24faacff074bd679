---
- name: Take the next batch # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_fact:
    __maintenance_batch: "{{ __maintenance_queue | first }}"

# Nodes whose tasks have begun may be the very cause of ill health.
- name: Run your health check
  when: maintenance_health_tasks is truthy and __maintenance_batch is not subset(__maintenance_survey.under_way)
  vars:
    __maintenance_file: "{{ maintenance_health_tasks }}"
  ansible.builtin.include_tasks: yours.yml

- name: Cordon the batch # noqa: run-once[task]
  any_errors_fatal: true
  run_once: true
  delegate_to: localhost
  vars: &controller
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  block:
    # In the role's own name, which is how it later tells its cordons from those of others.
    - name: Check and cordon {{ __maintenance_batch | join(', ') }}
      evenkeel.k8s.private_maintenance:
        step: cordon
        nodes: "{{ __maintenance_whole_batch }}"
      register: __maintenance_spared

    - name: Note that the batch is cordoned
      ansible.builtin.set_fact:
        __maintenance_cordoned: "{{ __maintenance_cordoned | union(__maintenance_batch) }}"

    # Now, since `always` does not run if the job is killed, or if its only host becomes unreachable.
    - name: Report the batch
      vars:
        __evenkeel_role: maintenance
        __evenkeel_under_way: true
      ansible.builtin.import_tasks: ../../rebalance/tasks/report.yml

- name: Run your tasks before the drain
  when: maintenance_pre_drain_tasks is truthy
  vars:
    __maintenance_file: "{{ maintenance_pre_drain_tasks }}"
  ansible.builtin.include_tasks: yours.yml

- name: Empty the batch # noqa: run-once[task]
  any_errors_fatal: true
  run_once: true
  delegate_to: localhost
  vars: *controller
  block:
    - name: Find which of the workloads that may have downtime are left
      when: maintenance_pre_drain_tasks is truthy
      evenkeel.k8s.private_maintenance:
        step: consent
      register: __maintenance_consent

    - name: Drain {{ __maintenance_batch | join(', ') }}
      evenkeel.k8s.k8s_drain:
        name: "{{ __maintenance_whole_batch }}"
        avoid_nodes: "{{ __maintenance_queue[1:] | flatten }}"
        allow_downtime_for: >-
          {{ __maintenance_consent.allow_downtime_for | default(__maintenance_spared.allow_downtime_for) }}
      register: __maintenance_emptied

    - name: Wait until the cluster can spare {{ __maintenance_batch | join(', ') }}
      evenkeel.k8s.private_maintenance:
        step: gate
        nodes: "{{ __maintenance_batch }}"
        moves: "{{ __maintenance_emptied.moves }}"
        notes: "{{ __maintenance_spared.notes }}"
      register: __maintenance_gated
  always:
    - name: Count the moves
      when: __maintenance_consent is not failed
      ansible.builtin.set_fact:
        __maintenance_drained: "{{ __maintenance_drained + __maintenance_emptied.moves | default([]) }}"

- name: Run your tasks
  vars:
    __maintenance_file: "{{ maintenance_tasks }}"
  ansible.builtin.import_tasks: yours.yml

- name: Bring the batch back # noqa: run-once[task]
  any_errors_fatal: true
  run_once: true
  delegate_to: localhost
  vars: *controller
  block:
    - name: Wait for and uncordon {{ __maintenance_batch | join(', ') }}
      evenkeel.k8s.private_maintenance:
        step: finish
        nodes: "{{ __maintenance_whole_batch }}"
        tasks: "{{ __maintenance_digest }}"
        before: "{{ __maintenance_gated.before }}"
        moves: "{{ __maintenance_emptied.moves }}"
        notes: "{{ __maintenance_gated.notes }}"
        queue: "{{ __maintenance_queue[1:] }}"
      register: __maintenance_returned

    - name: Note that the batch is done
      ansible.builtin.set_fact:
        __maintenance_queue: "{{ __maintenance_returned.queue }}"
        __maintenance_records: "{{ __maintenance_records + __maintenance_returned.records }}"
        __maintenance_cordoned: "{{ __maintenance_cordoned | difference(__maintenance_batch) }}"
