---
__maintenance_drain: >-
  {{ {'node_returns': true, 'delete_options': {'ignore_daemonsets': true}}
     | combine(maintenance_drain, recursive=true) }}

# The options of the drain that mean the same to k8s_deschedule. Rebalancing is never worth downtime.
__maintenance_shared:
  [surge, steer, scheduler_config, max_in_flight, min_ready_seconds, ready_timeout, expect_cluster, lock_namespace]

# What each step of the pass needs. It checks each drain beforehand, so it takes their options.
__maintenance_pass: >-
  {{ __maintenance_drain | dict2items | rejectattr('key', 'in', ['avoid_nodes', 'max_rows', 'state']) | items2dict
     | combine({'id': maintenance_id | string, 'node_timeout': maintenance_node_timeout}) }}

# Empty for a play on localhost, where the selector chooses them.
__maintenance_nodes: "{{ ansible_play_hosts_all | map('extract', hostvars, '__maintenance_own') | select | list }}"

__maintenance_tasks: "{{ maintenance_tasks | expanduser | realpath }}"

__maintenance_faults: "{{ __maintenance_checks | rejectattr('holds') | map(attribute='otherwise') | list }}"
__maintenance_checks:
  - holds: "{{ __maintenance_tasks is file }}"
    otherwise: maintenance_tasks must name a file of tasks, and {{ __maintenance_tasks }} is none.
  - holds: "{{ maintenance_batch_size | int > 0 }}"
    otherwise: maintenance_batch_size must be 1 or more.
  - holds: "{{ maintenance_node_name is truthy or ansible_play_hosts_all | length == 1 }}"
    otherwise: >-
      {{ inventory_hostname }} is not a node, so it must be the play's only host. Name the group of the nodes in
      maintenance_hosts, or give this host a maintenance_node_name.
  - holds: "{{ ansible_play_batch | length == ansible_play_hosts_all | length }}"
    otherwise: Every host must take part. Use maintenance_batch_size in place of serial, and --limit to leave one out.
