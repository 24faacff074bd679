---
# Empty text stands for the default, which meta/argument_specs.yml gives.
rebalance_connection: "{{ evenkeel_connection | default({}) }}"

rebalance_snapshot: ""
rebalance_node_selector: ""
rebalance_namespaces: []
rebalance_exclude_namespaces: []
rebalance_max_rows: ""
rebalance_pool_label: ""

rebalance_policy: ""
rebalance_policy_file: ""
rebalance_strategies: []
rebalance_band: ""
rebalance_source: ""
rebalance_evictor: ""
rebalance_scheduler_config: ""
rebalance_prometheus: ""
rebalance_max_evictions: ""
rebalance_max_in_flight: ""
rebalance_ready_timeout: ""
rebalance_timeout: ""
rebalance_finish_by: ""
rebalance_min_ready_seconds: ""
rebalance_surge: ""
rebalance_make_room: ""
rebalance_allow_downtime: ""
rebalance_allow_downtime_for: []
rebalance_steer: ""
rebalance_require_destination: ""
rebalance_expect_cluster: ""
rebalance_approved_plan: ""
rebalance_lock_namespace: ""

rebalance_preview: ""
rebalance_metrics_server: ""
rebalance_measure: ""
rebalance_audit: ""
rebalance_descheduler: ""
rebalance_fail_on: []

rebalance_save_plan: ""
rebalance_report_dir: ""
rebalance_report_formats: []
