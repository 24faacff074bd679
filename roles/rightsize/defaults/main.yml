---
# Empty text stands for the default, which meta/argument_specs.yml gives.
rightsize_connection: "{{ evenkeel_connection | default({}) }}"

rightsize_prometheus: "{{ audit_prometheus | default('') }}"
rightsize_snapshot: ""
rightsize_namespaces: []
rightsize_exclude_namespaces: []
rightsize_sizing: ""

rightsize_output_dir: ""
rightsize_apply: ""
rightsize_ready_timeout: ""
rightsize_min_ready_seconds: ""
rightsize_allow_downtime: ""
rightsize_allow_downtime_for: []
rightsize_delete_emptydir_data: ""
rightsize_lock_namespace: ""
rightsize_rebalance: ""

rightsize_report_dir: ""
rightsize_report_formats: []
