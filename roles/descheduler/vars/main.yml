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

# Only ever run with --dry-run, so that the logs show what a descheduler would do here.
__descheduler_trial_policy:
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: trial
      pluginConfig:
        - name: DefaultEvictor
          args:
            nodeFit: true
        - name: RemovePodsViolatingNodeAffinity
          args:
            nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
        - name: LowNodeUtilization
          args:
            useDeviationThresholds: true
            thresholds: {cpu: 10, memory: 10}
            targetThresholds: {cpu: 10, memory: 10}
      plugins:
        deschedule:
          enabled:
            - RemovePodsViolatingNodeTaints
            - RemovePodsViolatingNodeAffinity
            - RemovePodsViolatingInterPodAntiAffinity
        balance:
          enabled:
            - RemovePodsViolatingTopologySpreadConstraint
            - RemoveDuplicates
            - LowNodeUtilization

__descheduler_not_on_windows:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/os, operator: NotIn, values: [windows]}
