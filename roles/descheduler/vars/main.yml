---
__descheduler_has_policy: "{{ descheduler_policy is truthy or descheduler_policy_file is truthy }}"
__descheduler_dry_run: "{{ descheduler_dry_run | bool or not __descheduler_has_policy }}"

__descheduler_interval: >-
  {{ descheduler_interval if descheduler_interval | string is match('(?=.*[1-9])([0-9]+([.][0-9]+)?(h|ms|m|s))+$')
     else undef(hint='descheduler_interval must be a time above zero with its unit, such as 10m or 1h30m.') }}

# Left alone, Ansible would start a relative path at the playbook, which is inside the collection.
__descheduler_folder: >-
  {{ descheduler_manifest_dir if descheduler_manifest_dir is match('[/~]') else descheduler_manifest_dir | realpath }}
__descheduler_policy_file: >-
  {{ descheduler_policy_file if descheduler_policy_file is match('[/~]') else descheduler_policy_file | realpath }}

__descheduler_not_on_windows:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/os, operator: NotIn, values: [windows]}
