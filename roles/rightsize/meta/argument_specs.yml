---
argument_specs:
  main:
    short_description: Show, write or apply right-sized requests and limits
    version_added: 1.1.0
    description:
      - Runs M(evenkeel.k8s.k8s_qos_audit) and prints its suggestions as a table. By default that is all it does.
      - If asked to, it hands them to M(evenkeel.k8s.k8s_rightsize). After patching a cluster, it runs the role
        C(evenkeel.k8s.rebalance), whose own variables apply.
      - Any variable may be text, as C(-e name=value) or a survey gives it. Empty text stands for the default.
    author: The evenkeel.k8s developers
    # Numbers, booleans and mappings are raw, because Ansible refuses empty text for those types.
    options:
      rightsize_connection:
        description:
          - Connection options, named as in kubernetes.core. Defaults to C(evenkeel_connection).
          - What it leaves out comes from C(module_defaults) and from the environment.
        type: dict
      rightsize_prometheus:
        description:
          - The C(url) of a Prometheus, and its C(token), C(token_file), C(ca_cert), C(validate_certs), C(headers),
            C(labels) and C(window). Defaults to C(audit_prometheus). Without it nothing is suggested.
        type: raw
      rightsize_snapshot:
        description: A dump to read in place of a cluster. A relative path starts where Ansible was started.
        type: path
      rightsize_namespaces:
        description: >-
          Size only the workloads in these namespaces. Critical pods and those in C(kube-system) are sized only if this
          names their namespace.
        type: list
        elements: str
      rightsize_exclude_namespaces:
        description: Leave out the workloads in these namespaces.
        type: list
        elements: str
      rightsize_sizing:
        description: >-
          Tunes the suggestions, with C(cpu_percentile), C(cpu_headroom), C(memory_headroom), C(min_cpu), C(min_memory)
          and C(limits), as in M(evenkeel.k8s.k8s_qos_audit).
        type: raw
        version_added: 2.0.0
      rightsize_output_dir:
        description: Write a patch file for each workload into this folder. A relative path starts where Ansible was started.
        type: path
      rightsize_apply:
        description: Patch the workloads in the cluster. Defaults to false.
        type: raw
      rightsize_ready_timeout:
        description: How many seconds a rollout may go without one more new pod becoming Ready. Defaults to 300.
        type: raw
      rightsize_min_ready_seconds:
        description: >-
          How many seconds each new pod must be Ready before the next old one goes. Defaults to 10, and to 30 for pods
          with no readiness probe.
        type: raw
      rightsize_allow_downtime:
        description: Also patch workloads whose rollout means downtime, such as by stopping all their pods. Defaults to false.
        type: raw
      rightsize_allow_downtime_for:
        description: The same, but only for these. Each is a C(NAMESPACE) or C(NAMESPACE/Kind/name), and must exist.
        type: list
        elements: str
        version_added: 2.0.0
      rightsize_delete_emptydir_data:
        description: Also patch workloads whose pods have an emptyDir on disk, whose data is then lost. Defaults to false.
        type: raw
        version_added: 2.0.0
      rightsize_lock_namespace:
        description: The namespace of the Lease. Defaults to C(rebalance_lock_namespace), or else to kube-system.
        type: str
      rightsize_rebalance:
        description:
          - Rebalance after O(rightsize_apply), in the same namespaces. Defaults to true. In check mode, that plans by
            today's requests.
          - If C(rebalance_namespaces) is set, it counts in place of O(rightsize_namespaces). The namespaces that either
            role excludes are left out, unless C(rebalance_exclude_namespaces) is given with C(-e), which then counts
            alone.
        type: raw
      rightsize_report_dir:
        description:
          - Write a report to C(<inventory_hostname>) in this folder, also in check mode and after a failure. A relative
            path starts where Ansible was started.
        type: path
      rightsize_report_formats:
        description: Any of V(html), V(json), V(csv), V(markdown) and V(prometheus). Defaults to all five.
        type: list
        elements: str
