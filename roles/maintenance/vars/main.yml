---
__maintenance_drain: >-
  {{ {'node_returns': true, 'delete_options': {'ignore_daemonsets': true}}
     | combine(maintenance_drain, recursive=true) }}

# The options of the drain that mean the same to k8s_deschedule. Rebalancing is never worth downtime.
__maintenance_shared:
  [surge, steer, scheduler_config, max_in_flight, min_ready_seconds, ready_timeout, expect_cluster, lock_namespace]

# What a rebalancing must leave alone, the one at the end of a pass must leave alone too.
__maintenance_scope:
  namespaces: "{{ rebalance_namespaces | default('') }}"
  exclude_namespaces: "{{ rebalance_exclude_namespaces | default('') }}"
  node_selector: "{{ rebalance_node_selector | default('') }}"
  pool_label: "{{ rebalance_pool_label | default('') }}"
  evictor: "{{ rebalance_evictor | default('') }}"

# What each step of the pass needs. It checks each drain beforehand, so it takes their options.
__maintenance_pass: >-
  {{ __maintenance_drain | dict2items | rejectattr('key', 'in', ['avoid_nodes', 'max_rows', 'state']) | items2dict
     | combine({'id': maintenance_id | string, 'node_timeout': maintenance_node_timeout,
                'alerts': maintenance_alerts, 'load_balancer_delay': maintenance_load_balancer_delay,
                'prometheus': __maintenance_prometheus or none}) }}
__maintenance_prometheus: "{{ {'url': __maintenance_store} if __maintenance_store is string else __maintenance_store }}"
__maintenance_store: >-
  {{ ([{'prometheus': maintenance_prometheus}] | evenkeel.k8s.private_options).prometheus | default({}) }}

# A host that has failed in a handler, or become unreachable, has left the play. Its node must not go on.
__maintenance_whole_batch: >-
  {{ __maintenance_batch if ansible_play_hosts | length == ansible_play_hosts_all | length
     else undef(hint='A host has failed, so the pass stops at this batch') }}

# Empty for a play on localhost, where the selector chooses them.
__maintenance_nodes: "{{ ansible_play_hosts_all | map('extract', hostvars, '__maintenance_own') | select | list }}"

__maintenance_tasks: "{{ maintenance_tasks | expanduser | realpath }}"

__maintenance_faults: "{{ __maintenance_checks | rejectattr('holds') | map(attribute='otherwise') | list }}"
__maintenance_checks:
  - holds: "{{ __maintenance_tasks is file }}"
    otherwise: maintenance_tasks must name a file of tasks, and {{ __maintenance_tasks }} is none.
  - holds: "{{ maintenance_pre_drain_tasks is falsy or maintenance_pre_drain_tasks | expanduser | realpath is file }}"
    otherwise: maintenance_pre_drain_tasks must name a file of tasks, and {{ maintenance_pre_drain_tasks }} is none.
  - holds: "{{ maintenance_health_tasks is falsy or maintenance_health_tasks | expanduser | realpath is file }}"
    otherwise: maintenance_health_tasks must name a file of tasks, and {{ maintenance_health_tasks }} is none.
  - holds: "{{ maintenance_batch_size | int > 0 }}"
    otherwise: maintenance_batch_size must be 1 or more.
  - holds: "{{ maintenance_node_name is truthy or ansible_play_hosts_all | length == 1 }}"
    otherwise: >-
      {{ inventory_hostname }} is not a node, so it must be the play's only host. Name the group of the nodes in
      maintenance_hosts, or give this host a maintenance_node_name.
  - holds: "{{ ansible_play_batch | length == ansible_play_hosts_all | length }}"
    otherwise: Every host must take part. Use maintenance_batch_size in place of serial, and --limit to leave one out.
