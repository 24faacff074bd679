---
- name: Read the switches
  tags: &any_step [metrics_server, measure, audit, rebalance, descheduler, report]
  ansible.builtin.set_fact:
    __rebalance_settings: >-
      {{ __rebalance_switches | evenkeel.k8s.private_settings('rebalance', inventory_hostname, ansible_run_tags) }}
    # A step that does not run must not show what it found when the role last ran.
    __rebalance_measured: {}
    __rebalance_audited: {}
    __rebalance_planned: {}
    __rebalance_distinct: {}
    __rebalance_evicted: {}
    __rebalance_remeasured: {}

- name: Do the job
  # Under the modules' own names, these add to the caller's defaults for the action group and do not replace them.
  module_defaults:
    evenkeel.k8s.k8s_node_utilization: >-
      {{ rebalance_connection | combine(__rebalance_settings.node_rows,
           [__rebalance_scope, __rebalance_measure_options] | evenkeel.k8s.private_options) }}
    evenkeel.k8s.k8s_qos_audit: >-
      {{ rebalance_connection | combine([__rebalance_scope, __rebalance_audit_options] | evenkeel.k8s.private_options) }}
    evenkeel.k8s.k8s_deschedule: >-
      {{ rebalance_connection | combine(__rebalance_settings.node_rows,
           [__rebalance_scope, __rebalance_options] | evenkeel.k8s.private_options) }}
  block:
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

    # Ansible prints the whole result of a failed task. So one that has a summary passes here, and fails at the end.
    - name: Audit the workloads
      tags: [audit]
      when: __rebalance_settings.audit
      evenkeel.k8s.k8s_qos_audit:
      register: __rebalance_audited
      failed_when: __rebalance_audited.summary is undefined

    - name: Plan and evict
      tags: [rebalance]
      when: __rebalance_audited.msg is undefined
      ansible.builtin.import_tasks: evict.yml

    - name: Measure the nodes again
      tags: [measure]
      when: __rebalance_settings.measure and __rebalance_evicted is changed
      evenkeel.k8s.k8s_node_utilization:
      register: __rebalance_remeasured

    - name: Deploy the descheduler
      tags: [descheduler]
      when: __rebalance_settings.descheduler and not __rebalance_verdict
      ansible.builtin.include_role:
        name: evenkeel.k8s.descheduler
        apply:
          tags: [descheduler]
      vars:
        descheduler_connection: "{{ rebalance_connection }}"

  always:
    - name: Show the result
      tags: *any_step
      ansible.builtin.debug:
        msg: "{{ __rebalance_results | evenkeel.k8s.private_text(__rebalance_result_format) }}"

    - name: Publish the summary
      tags: *any_step
      ansible.builtin.set_stats:
        data: "{{ __rebalance_results | evenkeel.k8s.private_stats }}"

    - name: Write the report
      tags: [report]
      when: __rebalance_settings.report_folder is truthy
      ansible.builtin.include_tasks: report.yml

    - name: Fail the job
      tags: *any_step
      when: __rebalance_verdict is truthy
      ansible.builtin.fail:
        msg: "{{ __rebalance_verdict }}"
