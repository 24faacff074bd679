---
__rightsize_audit_options:
  snapshot: "{{ rightsize_snapshot }}"
  namespaces: "{{ rightsize_namespaces }}"
  exclude_namespaces: "{{ rightsize_exclude_namespaces }}"
  prometheus: "{{ rightsize_prometheus }}"
  sizing: "{{ rightsize_sizing }}"
  # A row that was cut would be a workload that is never sized.
  max_rows: 0

__rightsize_options:
  output_dir: "{{ rightsize_output_dir }}"
  ready_timeout: "{{ rightsize_ready_timeout }}"
  min_ready_seconds: "{{ rightsize_min_ready_seconds }}"
  allow_downtime: "{{ rightsize_allow_downtime }}"
  allow_downtime_for: "{{ rightsize_allow_downtime_for }}"
  delete_emptydir_data: "{{ rightsize_delete_emptydir_data }}"
  lock_namespace: "{{ rightsize_lock_namespace or rebalance_lock_namespace | default('') }}"

__rightsize_switches:
  apply: "{{ rightsize_apply }}"
  rebalance: "{{ rightsize_rebalance }}"
  output_dir: "{{ rightsize_output_dir }}"
  snapshot: "{{ rightsize_snapshot }}"
  cluster_name: "{{ evenkeel_cluster_name | default('') }}"
  report_dir: "{{ rightsize_report_dir }}"
  report_formats: "{{ rightsize_report_formats }}"

# The rebalance keeps its own namespaces if it has any, and leaves out what either role leaves out.
__rightsize_rebalance_options:
  namespaces: "{{ rebalance_namespaces | default('') or rightsize_namespaces }}"
  exclude_namespaces: "{{ [rebalance_exclude_namespaces | default(''), rightsize_exclude_namespaces] | select | list }}"
  lock_namespace: "{{ __rightsize_options.lock_namespace }}"
