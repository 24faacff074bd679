---
- name: Read the switches
  # A task that serves several steps must not be skipped along with one of them.
  tags: &any_step ["{{ ['measure', 'audit', 'report'] | difference(ansible_skip_tags) }}"]
  ansible.builtin.set_fact:
    __audit_settings: "{{ __audit_switches | evenkeel.k8s.private_settings('audit', inventory_hostname) }}"
    # A step that does not run must not show what it found when the role last ran.
    __audit_measured: {}
    __audit_audited: {}

- name: Check the spelling of the variables
  tags: *any_step
  evenkeel.k8s.private_role:
    step: spelling
    prefixes: [audit_]

- name: Do the job
  # Under the modules' own names, these add to the caller's defaults for the action group and do not replace them.
  module_defaults:
    evenkeel.k8s.k8s_node_utilization: >-
      {{ audit_connection | combine(__audit_settings.node_rows,
           [__audit_scope, __audit_measure_options] | evenkeel.k8s.private_options) }}
    evenkeel.k8s.k8s_qos_audit: >-
      {{ audit_connection | combine([__audit_scope, __audit_options] | evenkeel.k8s.private_options) }}
  block:
    - name: Measure the nodes
      tags: [measure]
      evenkeel.k8s.k8s_node_utilization:
      register: __audit_measured

    # Ansible prints the whole result of a failed task. So one that has a summary passes here, and fails at the end.
    - name: Audit the workloads
      tags: [audit]
      evenkeel.k8s.k8s_qos_audit:
      register: __audit_audited
      failed_when: __audit_audited.summary is undefined

  always:
    - name: Show and publish the result
      tags: *any_step
      evenkeel.k8s.private_role:
        step: summary
        role: audit
      register: __audit_summary

    - name: Report the run
      ansible.builtin.import_tasks: ../../rebalance/tasks/report.yml
      vars:
        __evenkeel_role: audit

    # Ansible publishes nothing from a task that fails, so this is a task of its own.
    - name: Fail the job
      tags: *any_step
      when: __audit_summary.verdict is truthy
      ansible.builtin.fail:
        msg: "{{ __audit_summary.verdict }}"
