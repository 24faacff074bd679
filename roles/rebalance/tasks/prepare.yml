---
- name: Ensure metrics-server
  tags: [metrics_server]
  when: __rebalance_settings.metrics_server
  ansible.builtin.include_role:
    name: evenkeel.k8s.metrics_server
    apply:
      tags: [metrics_server]
  vars:
    metrics_server_connection: "{{ rebalance_connection }}"

- name: Measure the nodes
  tags: [measure]
  when: __rebalance_settings.measure
  evenkeel.k8s.k8s_node_utilization:
  register: __rebalance_measured

- name: Audit the workloads
  tags: [audit]
  when: __rebalance_settings.audit
  evenkeel.k8s.k8s_qos_audit:
  register: __rebalance_audited
  failed_when: __rebalance_audited.summary is undefined

- name: Plan before anything moves
  tags: [rebalance]
  when: __rebalance_plans_first and __rebalance_audited.msg is undefined
  block:
    - name: Plan the moves
      evenkeel.k8s.k8s_deschedule:
      check_mode: true
      diff: "{{ ansible_check_mode and ansible_diff_mode }}"
      register: __rebalance_planned
      changed_when: ansible_check_mode and __rebalance_planned is changed
      failed_when: __rebalance_planned.summary is undefined

    - name: Review the plan
      evenkeel.k8s.private_role:
        step: review
        show: "{{ __rebalance_settings.preview and not ansible_check_mode }}"
      register: __rebalance_reviewed
