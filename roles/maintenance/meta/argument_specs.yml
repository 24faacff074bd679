---
argument_specs:
  main:
    short_description: Drain nodes in batches, run your tasks on each, and bring them back
    version_added: 1.1.0
    description:
      - For each batch it checks, cordons and drains the nodes, runs your tasks, waits until the nodes are back, and
        uncordons them. At the end it rebalances.
      - Pods that stay on a node go down with it, so your tasks run only when their groups can spare them, and the next
        batch starts only when they are available again. Control-plane nodes go one at a time.
      - It stops at the first failure. A second run of the same pass resumes with the nodes that are not done. While one
        pass runs on a cluster, another is refused.
    author: The evenkeel.k8s developers
    options:
      maintenance_connection:
        description: Connection options, named as in kubernetes.core. Defaults to C(evenkeel_connection).
        type: dict
      maintenance_tasks:
        description:
          - The file with the tasks for one drained node, whose name is in C(maintenance_node). It must be given.
          - A relative path starts where Ansible was started.
        type: str
      maintenance_selector:
        description: A label selector that chooses the nodes. In a play on the nodes themselves, it narrows them.
        type: str
      maintenance_node_name:
        description:
          - The host's name as a node. Defaults to its inventory name.
          - It is empty for localhost, and makes such a host run the tasks for every node of O(maintenance_selector).
        type: str
      maintenance_batch_size:
        description: The most nodes that are drained together. A batch is smaller where a group could not spare it.
        type: int
        default: 1
      maintenance_id:
        description:
          - A name for this pass, such as a ticket or a kernel version. Nodes that are done under it are never redone.
          - Without one, the record of finished nodes ends with the pass, so the next run starts a new one.
            A pass that has stopped is resumed only with the same tasks, and within a day.
        type: str
      maintenance_drain:
        description:
          - Options of M(evenkeel.k8s.k8s_drain), such as C(allow_downtime_for). C(node_returns) and
            C(delete_options.ignore_daemonsets) are true unless you set them.
        type: dict
        default: {}
      maintenance_node_timeout:
        description: The seconds to wait for alerts, until a batch can be spared, and until it is back.
        type: int
        default: 600
      maintenance_rebalance:
        description:
          - Whether to rebalance the cluster at the end, by the default policy and with surge.
          - It keeps to C(rebalance_namespaces), C(rebalance_exclude_namespaces), C(rebalance_node_selector),
            C(rebalance_pool_label) and C(rebalance_evictor), and reads no other such variable.
          - It takes C(surge), C(steer), C(scheduler_config), C(max_in_flight), C(min_ready_seconds), C(ready_timeout),
            C(expect_cluster) and C(lock_namespace) from O(maintenance_drain), and allows no downtime.
        type: bool
        default: true
      maintenance_pre_drain_tasks:
        description:
          - A file of tasks that run as O(maintenance_tasks) do, but between the cordon and the drain. A resumed pass
            runs them again.
        type: str
        version_added: 2.0.0
      maintenance_health_tasks:
        description:
          - A file of tasks that run as O(maintenance_tasks) do, but before a batch is touched. If one fails, the pass
            stops.
        type: str
        version_added: 2.0.0
      maintenance_prometheus:
        description:
          - The address of a Prometheus, or the option C(prometheus) of M(evenkeel.k8s.k8s_deschedule).
          - No batch starts while it has alerts of O(maintenance_alerts), or does not answer.
        type: raw
        version_added: 2.0.0
      maintenance_alerts:
        description:
          - A query of the series C(ALERTS). The default finds all that fire, but for Watchdog and InfoInhibitor.
          - An example is C(ALERTS{alertstate="firing",severity="critical"}). Leave out C(alertstate) to count pending
            alerts too, as kured does.
        type: str
        version_added: 2.0.0
      maintenance_load_balancer_delay:
        description:
          - Unless this is 0, a batch has the label C(node.kubernetes.io/exclude-from-external-load-balancers) while it
            is cordoned, and its drain starts this many seconds after it got that. The next batch waits as long after
            the label is off, so allow for the load balancer's health checks. A label that was there before stays.
          - Where a Service has C(externalTrafficPolicy=Local) and its only pod is on the batch, the label cuts it off
            until that pod has moved.
        type: int
        default: 0
        version_added: 2.0.0
      maintenance_report_dir:
        description: Write the metrics of the pass to C(localhost/maintenance.prom) in this folder, on the controller.
        type: path
        version_added: 2.0.0
