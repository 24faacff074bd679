---
maintenance_connection: "{{ evenkeel_connection | default({}) }}"
maintenance_tasks: ""
maintenance_selector: ""
maintenance_node_name: "{{ '' if inventory_hostname == 'localhost' else inventory_hostname }}"
maintenance_batch_size: 1
maintenance_id: ""
maintenance_drain: {}
maintenance_node_timeout: 600
maintenance_rebalance: true
maintenance_pre_drain_tasks: ""
maintenance_health_tasks: ""
maintenance_prometheus: ""
maintenance_alerts: ""
maintenance_load_balancer_delay: 0
maintenance_report_dir: ""
