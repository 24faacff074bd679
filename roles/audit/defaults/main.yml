---
# Empty text stands for the default, which meta/argument_specs.yml gives.
audit_connection: "{{ evenkeel_connection | default({}) }}"

audit_snapshot: ""
audit_node_selector: ""
audit_namespaces: []
audit_exclude_namespaces: []
audit_max_rows: ""
audit_pool_label: ""

audit_thresholds: ""
audit_target_thresholds: ""
audit_source: ""
audit_checks: []
audit_fail_on: ""
audit_prometheus: ""
audit_sizing: ""

audit_report_dir: ""
audit_report_formats: []
