---
- name: Read the switches
  ansible.builtin.set_fact:
    __rightsize_settings: "{{ __rightsize_switches | evenkeel.k8s.private_settings('rightsize', inventory_hostname) }}"
    __rightsize_rebalance_scope: "{{ [__rightsize_rebalance_options] | evenkeel.k8s.private_options }}"
    # A step that does not run must not show what it found when the role last ran.
    __rightsize_audited: {}
    __rightsize_resized: {}
    __rightsize_finished: false
    __rebalance_summary: {}

- name: Check the spelling of the variables
  evenkeel.k8s.private_role:
    step: spelling
    prefixes: >-
      {{ ['rightsize_', 'audit_prometheus']
         + (['rebalance_'] if __rightsize_settings.apply and __rightsize_settings.rebalance else []) }}

- name: Refuse one folder for the patches of several clusters
  when: >-
    __rightsize_settings.output_dir is truthy
    and ansible_play_hosts | map('extract', hostvars) | map(attribute='__rightsize_settings.output_dir', default='')
        | select('eq', __rightsize_settings.output_dir) | list | length > 1
  ansible.builtin.fail:
    msg: Several hosts have the same rightsize_output_dir. Give each its own, such as by putting inventory_hostname in it.

- name: Do the job
  block:
    - name: Size the workloads
      # Under the modules' own names, these add to the caller's defaults for the action group and do not replace them.
      module_defaults:
        evenkeel.k8s.k8s_qos_audit: >-
          {{ rightsize_connection | combine([__rightsize_audit_options] | evenkeel.k8s.private_options) }}
        evenkeel.k8s.k8s_rightsize: >-
          {{ rightsize_connection | combine([__rightsize_options] | evenkeel.k8s.private_options) }}
      block:
        - name: Audit the workloads
          evenkeel.k8s.k8s_qos_audit:
          register: __rightsize_audited

        - name: Act on the suggestions
          when: __rightsize_settings.apply or __rightsize_settings.output_dir is truthy
          block:
            - name: Show the suggestions
              evenkeel.k8s.private_role:
                step: summary
                role: rightsize
              vars:
                __evenkeel_under_way: true

            # Ansible prints the whole result of a failed task. So one that has a summary passes here, and fails at the end.
            - name: Write or apply the patches
              evenkeel.k8s.k8s_rightsize:
                workloads: >-
                  {{ __rightsize_audited.workloads | selectattr('patch', 'defined') | selectattr('patch') | list }}
              register: __rightsize_resized
              failed_when: __rightsize_resized.summary is undefined

    - name: Rebalance by the new requests
      when: __rightsize_settings.apply and __rightsize_settings.rebalance and not __rightsize_resized.summary.stopped
      ansible.builtin.include_role:
        name: evenkeel.k8s.rebalance
      vars:
        rebalance_connection: "{{ rightsize_connection }}"
        rebalance_namespaces: "{{ __rightsize_rebalance_scope.namespaces | default([]) }}"
        rebalance_exclude_namespaces: "{{ __rightsize_rebalance_scope.exclude_namespaces | default([]) }}"
        rebalance_lock_namespace: "{{ __rightsize_rebalance_scope.lock_namespace | default('') }}"

    - name: Note that no task has failed
      ansible.builtin.set_fact:
        __rightsize_finished: true

  always:
    - name: Show and publish the result
      evenkeel.k8s.private_role:
        step: summary
        role: rightsize
      register: __rightsize_summary

    - name: Report the run
      ansible.builtin.import_tasks: ../../rebalance/tasks/report.yml
      vars:
        __evenkeel_role: rightsize

    # Ansible publishes nothing from a task that fails, so this is a task of its own.
    - name: Fail the job
      when: __rightsize_summary.verdict is truthy
      ansible.builtin.fail:
        msg: "{{ __rightsize_summary.verdict }}"
