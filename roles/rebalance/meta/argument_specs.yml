---
argument_specs:
  main:
    short_description: Rebalance pods, and say what moved, what stayed and why
    description:
      - Runs M(evenkeel.k8s.k8s_deschedule), prints its result as tables, and publishes it with C(set_stats). Each of
        that module's options is a variable here.
      - Its steps have the tags C(metrics_server), C(measure), C(audit), C(rebalance), C(report) and C(descheduler).
        C(--tags) runs only the steps that it names, and C(--skip-tags) leaves steps out. Measuring, auditing, the
        preview and the run each list the cluster once, which takes time on a large one.
      - Any variable may be text, as C(-e name=value) or a survey gives it. Empty text stands for the default.
    author: The evenkeel.k8s developers
    # Numbers, booleans and mappings are raw, because Ansible refuses empty text for those types.
    options:
      rebalance_connection:
        description:
          - Connection options, named as in kubernetes.core. Defaults to C(evenkeel_connection).
          - What it leaves out comes from C(module_defaults) and from the environment.
        type: dict
      rebalance_snapshot:
        description:
          - A dump to read in place of a cluster, in check mode only. A relative path starts where Ansible was started.
        type: path
      rebalance_node_selector:
        description: Look only at the nodes that match this label selector.
        type: str
      rebalance_namespaces:
        description: Move only the pods in these namespaces.
        type: list
        elements: str
      rebalance_exclude_namespaces:
        description: Leave out the pods in these namespaces.
        type: list
        elements: str
      rebalance_max_rows:
        description:
          - The most entries in each list of a result, or V(0) for all. Defaults to 500, or to 5000 with a report.
        type: raw
      rebalance_pool_label:
        description: The node label that names a pool.
        type: str
      rebalance_policy:
        description: A descheduler policy, as a mapping or as YAML text. Without one, the default policy applies.
        type: raw
      rebalance_policy_file:
        description: A file that holds the policy. A relative path starts where Ansible was started.
        type: path
      rebalance_strategies:
        description: Run only these of the policy's strategies.
        type: list
        elements: str
      rebalance_band:
        description: How many points a node may be above or below its pool under the default policy. Defaults to 10.
        type: raw
        version_added: 1.1.0
      rebalance_source:
        description: Whether the default policy balances C(requests), which is the default, or real use by C(metrics).
        type: str
        version_added: 1.1.0
      rebalance_evictor:
        description:
          - Changes which pods are protected, with arguments of the descheduler's DefaultEvictor as a mapping or as YAML
            text. They take the place of the same ones in the policy.
        type: raw
        version_added: 1.1.0
      rebalance_scheduler_config:
        description: The cluster's C(KubeSchedulerConfiguration), as a mapping, as YAML text or as a path.
        type: raw
      rebalance_prometheus:
        description:
          - How to reach the Prometheus that the policy queries, with any of C(url), C(token), C(token_file), C(ca_cert),
            C(validate_certs), C(headers) and C(labels).
        type: raw
        version_added: 1.1.0
      rebalance_max_evictions:
        description: The most pods to evict, as a count or a percentage. Defaults to the policy's total, or else 100.
        type: raw
      rebalance_max_in_flight:
        description: The most pods that move at a time, as a count or a percentage. Defaults to 10.
        type: raw
      rebalance_ready_timeout:
        description: Seconds for one replacement to become Ready. Defaults to 300.
        type: raw
      rebalance_timeout:
        description: Seconds after which no new move starts. Defaults to 1800.
        type: raw
      rebalance_finish_by:
        description: The end of a maintenance window, as an ISO 8601 time with its time zone.
        type: raw
        version_added: 1.1.0
      rebalance_min_ready_seconds:
        description: >-
          How many seconds a replacement must stay Ready to count as available. Defaults to 10, and to 30 for a pod
          without a probe.
        type: raw
        version_added: 1.1.0
      rebalance_make_room:
        description: Whether other pods may be moved to make room for one that fits nowhere. Defaults to V(false).
        type: raw
        version_added: 1.1.0
      rebalance_surge:
        description: Whether to start replacements first, so that single replicas move too. Defaults to V(false).
        type: raw
        version_added: 1.1.0
      rebalance_allow_downtime:
        description:
          - Whether a single replica, a Service's only endpoint or a started Job may be evicted. Defaults to V(false).
        type: raw
      rebalance_allow_downtime_for:
        description: Allow that only for these, each a C(NAMESPACE) or a C(NAMESPACE/Kind/name).
        type: list
        elements: str
        version_added: 2.0.0
      rebalance_steer:
        description: Whether to keep new pods off the wrong nodes with a brief, soft taint. Defaults to V(true).
        type: raw
      rebalance_require_destination:
        description: Whether a pod needs a node that can take it before it is evicted. Defaults to V(true).
        type: raw
      rebalance_expect_cluster:
        description: The UID of the namespace C(kube-system). On any other cluster, nothing is evicted.
        type: str
      rebalance_approved_plan:
        description:
          - Move no more than this plan does. It is the path of a file that O(rebalance_save_plan) wrote, a check-mode
            result of the module, or what a check run published as C(evenkeel_plan[inventory_hostname]).
          - The file is on the controller. It may also be the JSON report of a check run, from any release. With several
            hosts, give each its own file.
          - A slip in editing grants nothing. An unknown key or method, a C(downtime) that is neither true nor false, or
            a missing file fails the run before its first step. An entry whose C(downtime) was emptied or deleted allows
            none.
        type: raw
      rebalance_lock_namespace:
        description: The namespace of the Lease. Defaults to C(kube-system).
        type: str
      rebalance_preview:
        description:
          - Whether a real run first prints its plan, which costs one more listing of the cluster. Defaults to V(false).
            A play with several hosts plans first in any case, to tell their clusters apart.
          - The run plans afresh, and may differ from the preview. O(rebalance_approved_plan) holds it to a plan.
        type: raw
      rebalance_metrics_server:
        description:
          - Whether to run the role C(metrics_server) first. Defaults to whether C(--tags) names C(metrics_server).
        type: raw
      rebalance_measure:
        description:
          - Whether to measure the nodes before and after. Defaults to whether there is a report, or C(--tags) names
            C(measure).
        type: raw
      rebalance_audit:
        description:
          - Whether to audit the workloads first, with C(audit_checks), C(audit_fail_on) and C(audit_prometheus).
            Defaults to whether there is a report, C(audit_fail_on) is set, or C(--tags) names C(audit).
        type: raw
      rebalance_descheduler:
        description:
          - Whether to run the role C(descheduler) afterwards. Defaults to whether C(--tags) names C(descheduler).
        type: raw
      rebalance_fail_on:
        description:
          - Fail if the run stops with V(limit), V(timeout), V(busy), V(paused), V(unhealthy) or V(misplaced), with
            V(unresolved) if a problem is left, or with V(held) while something is held after a failure.
          - V(not_ready), V(preempted) and V(error) always fail.
        type: list
        elements: str
      rebalance_save_plan:
        description:
          - Save the plan of a check run to this file on the controller, for O(rebalance_approved_plan). Without check
            mode it is an error. A relative path starts where Ansible was started.
        type: path
        version_added: 1.1.0
      rebalance_report_dir:
        description:
          - Write a report to C(<inventory_hostname>) in this folder, also in check mode and after a failure. A relative
            path starts where Ansible was started.
        type: path
      rebalance_report_formats:
        description: Any of V(html), V(json), V(csv), V(markdown) and V(prometheus). Defaults to all five.
        type: list
        elements: str
