---
__audit_scope:
  snapshot: "{{ audit_snapshot }}"
  node_selector: "{{ audit_node_selector }}"
  namespaces: "{{ audit_namespaces }}"
  exclude_namespaces: "{{ audit_exclude_namespaces }}"
  max_rows: "{{ audit_max_rows }}"

__audit_measure_options:
  pool_label: "{{ audit_pool_label }}"
  thresholds: "{{ audit_thresholds }}"
  target_thresholds: "{{ audit_target_thresholds }}"
  source: "{{ audit_source }}"

__audit_options:
  checks: "{{ audit_checks }}"
  fail_on: "{{ audit_fail_on }}"
  prometheus: "{{ audit_prometheus }}"
  sizing: "{{ audit_sizing }}"

__audit_switches:
  cluster_name: "{{ evenkeel_cluster_name | default('') }}"
  report_dir: "{{ audit_report_dir }}"
  report_formats: "{{ audit_report_formats }}"
