---
argument_specs:
  main:
    short_description: Report node utilization, and audit workloads
    description:
      - Runs M(evenkeel.k8s.k8s_node_utilization) and M(evenkeel.k8s.k8s_qos_audit), prints their results as tables, and
        publishes them with C(set_stats). Each of their options is a variable here. It only reads the cluster.
      - Its steps have the tags C(measure), C(audit) and C(report).
      - Any variable may be text, as C(-e name=value) or a survey gives it. Empty text stands for the default.
    author: The evenkeel.k8s developers
    # Numbers, booleans and mappings are raw, because Ansible refuses empty text for those types.
    options:
      audit_connection:
        description:
          - Connection options, named as in kubernetes.core. Defaults to C(evenkeel_connection).
          - What it leaves out comes from C(module_defaults) and from the environment.
        type: dict
      audit_snapshot:
        description: A dump to read in place of a cluster. A relative path starts where Ansible was started.
        type: path
      audit_node_selector:
        description: Look only at the nodes that match this label selector.
        type: str
      audit_namespaces:
        description: Report only the pods in these namespaces.
        type: list
        elements: str
      audit_exclude_namespaces:
        description: Leave out the pods in these namespaces.
        type: list
        elements: str
      audit_max_rows:
        description:
          - The most entries in each list of a result, or V(0) for all. Defaults to 500, or for nodes to 5000 with a
            report.
        type: raw
      audit_pool_label:
        description: The node label that names a pool.
        type: str
      audit_thresholds:
        description: Percentages by resource. A node at or below all of them is under-used.
        type: raw
      audit_target_thresholds:
        description: Percentages by resource. A node above any of them is over its target.
        type: raw
      audit_source:
        description: Whether states go by V(requests), which is the default, or by V(metrics).
        type: str
      audit_checks:
        description: The checks to run, or V(all). The manual's page on the audit lists them.
        type: list
        elements: str
      audit_sizing:
        description: Tunes the suggested sizes, as the option C(sizing) of M(evenkeel.k8s.k8s_qos_audit) does.
        type: raw
        version_added: 2.0.0
      audit_fail_on:
        description: Fail if any finding has this severity or a higher one. It is V(info), V(warning) or V(critical).
        type: str
      audit_prometheus:
        description:
          - The C(url) of a Prometheus, and its C(token), C(token_file), C(ca_cert), C(validate_certs), C(headers),
            C(labels) and C(window).
        type: raw
      audit_report_dir:
        description:
          - Write a report to C(<inventory_hostname>) in this folder, also in check mode and after a failure. A relative
            path starts where Ansible was started.
        type: path
      audit_report_formats:
        description: Any of V(html), V(json), V(csv), V(markdown) and V(prometheus). Defaults to all five.
        type: list
        elements: str
