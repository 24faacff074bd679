---
__rebalance_scope:
  snapshot: "{{ rebalance_snapshot }}"
  node_selector: "{{ rebalance_node_selector }}"
  namespaces: "{{ rebalance_namespaces }}"
  exclude_namespaces: "{{ rebalance_exclude_namespaces }}"
  max_rows: "{{ rebalance_max_rows }}"

__rebalance_measure_options:
  source: "{{ rebalance_source }}"
  pool_label: "{{ rebalance_pool_label }}"

__rebalance_audit_options:
  checks: "{{ audit_checks | default('') }}"
  fail_on: "{{ audit_fail_on | default('') }}"
  prometheus: "{{ audit_prometheus | default('') }}"

__rebalance_options:
  policy: "{{ rebalance_policy }}"
  policy_file: "{{ rebalance_policy_file }}"
  strategies: "{{ rebalance_strategies }}"
  band: "{{ rebalance_band }}"
  source: "{{ rebalance_source }}"
  evictor: "{{ rebalance_evictor }}"
  pool_label: "{{ rebalance_pool_label }}"
  scheduler_config: "{{ rebalance_scheduler_config }}"
  prometheus: "{{ rebalance_prometheus }}"
  max_evictions: "{{ rebalance_max_evictions }}"
  max_in_flight: "{{ rebalance_max_in_flight }}"
  ready_timeout: "{{ rebalance_ready_timeout }}"
  timeout: "{{ rebalance_timeout }}"
  finish_by: "{{ rebalance_finish_by }}"
  min_ready_seconds: "{{ rebalance_min_ready_seconds }}"
  surge: "{{ rebalance_surge }}"
  make_room: "{{ rebalance_make_room }}"
  allow_downtime: "{{ rebalance_allow_downtime }}"
  allow_downtime_for: "{{ rebalance_allow_downtime_for }}"
  steer: "{{ rebalance_steer }}"
  require_destination: "{{ rebalance_require_destination }}"
  expect_cluster: "{{ rebalance_expect_cluster }}"
  approved_plan: "{{ rebalance_approved_plan }}"
  lock_namespace: "{{ rebalance_lock_namespace }}"

__rebalance_switches:
  preview: "{{ rebalance_preview }}"
  metrics_server: "{{ rebalance_metrics_server }}"
  measure: "{{ rebalance_measure }}"
  audit: "{{ rebalance_audit }}"
  descheduler: "{{ rebalance_descheduler }}"
  fail_on: "{{ rebalance_fail_on }}"
  audit_fail_on: "{{ __rebalance_audit_options.fail_on }}"
  check_mode: "{{ ansible_check_mode }}"
  save_plan: "{{ rebalance_save_plan }}"
  approved_plan: "{{ rebalance_approved_plan }}"
  cluster_name: "{{ evenkeel_cluster_name | default('') }}"
  report_dir: "{{ rebalance_report_dir }}"
  report_formats: "{{ rebalance_report_formats }}"

# Several hosts plan first in any case, since only their plans tell their clusters apart.
__rebalance_plans_first: >-
  {{ ansible_play_hosts_all | length > 1 or (__rebalance_settings.preview and not ansible_check_mode) }}
