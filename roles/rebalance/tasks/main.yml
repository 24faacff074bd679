---
- name: Read the switches
  # A task that serves several steps must not be skipped along with one of them.
  tags: &any_step
    - "{{ ['metrics_server', 'measure', 'audit', 'rebalance', 'descheduler', 'report'] | difference(ansible_skip_tags) }}"
  ansible.builtin.set_fact:
    __rebalance_settings: >-
      {{ __rebalance_switches | evenkeel.k8s.private_settings('rebalance', inventory_hostname, ansible_run_tags) }}
    # A step that does not run must not show what it found when the role last ran.
    __rebalance_measured: {}
    __rebalance_audited: {}
    __rebalance_planned: {}
    __rebalance_reviewed: {}
    __rebalance_rebalanced: {}
    __rebalance_remeasured: {}
    __rebalance_finished: false

- name: Check the spelling of the variables
  tags: *any_step
  evenkeel.k8s.private_role:
    step: spelling
    prefixes: >-
      {{ ['rebalance_', 'audit_checks', 'audit_fail_on', 'audit_prometheus']
         + (['descheduler_'] if __rebalance_settings.descheduler else []) }}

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
           [__rebalance_scope, __rebalance_options] | evenkeel.k8s.private_options, __rebalance_settings.plan_options) }}
  block:
    # Even a skipped task takes time, so a plain run skips these as one.
    - name: Take the optional first steps
      tags: ["{{ ['metrics_server', 'measure', 'audit', 'rebalance'] | difference(ansible_skip_tags) }}"]
      when: >-
        __rebalance_settings.metrics_server or __rebalance_settings.measure or __rebalance_settings.audit
        or __rebalance_plans_first
      ansible.builtin.include_tasks: prepare.yml

    # Ansible prints the whole result of a failed task. So one that has a summary passes here, and fails at the end.
    - name: Rebalance the pods
      tags: [rebalance]
      when:
        - __rebalance_audited.msg is undefined
        - not (ansible_check_mode and __rebalance_plans_first)
      evenkeel.k8s.k8s_deschedule:
      register: __rebalance_rebalanced
      failed_when: __rebalance_rebalanced.summary is undefined

    - name: Measure the nodes again
      tags: [measure]
      when: __rebalance_settings.measure and __rebalance_rebalanced is changed and not ansible_check_mode
      evenkeel.k8s.k8s_node_utilization:
      register: __rebalance_remeasured

    - name: Deploy the descheduler, unless the job fails
      tags: [descheduler]
      when: __rebalance_settings.descheduler
      ansible.builtin.include_tasks: descheduler.yml

    - name: Note that no task has failed
      tags: *any_step
      ansible.builtin.set_fact:
        __rebalance_finished: true

  always:
    - name: Show and publish the result
      tags: *any_step
      evenkeel.k8s.private_role:
        step: summary
        role: rebalance
      register: __rebalance_summary

    - name: Save the plan
      tags: [rebalance]
      when: __rebalance_settings.plan_file is truthy
      evenkeel.k8s.private_role:
        step: save
      register: __rebalance_written

    - name: Report the run
      ansible.builtin.import_tasks: report.yml
      vars:
        __evenkeel_role: rebalance

    # Ansible publishes nothing from a task that fails, so this is a task of its own.
    - name: Fail the job
      tags: *any_step
      when: __rebalance_summary.verdict is truthy
      ansible.builtin.fail:
        msg: "{{ __rebalance_summary.verdict }}"
