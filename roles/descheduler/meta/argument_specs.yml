---
argument_specs:
  main:
    short_description: Deploy the upstream descheduler
    description:
      - Deploys the Kubernetes descheduler in kube-system. You do not need it to rebalance with this collection.
      - It evicts without a plan, so a pod may return to the same node, and a workload without a budget may go down.
      - Until it is given a policy, it runs with C(--dry-run).
      - It may always read nodes, pods, namespaces, budgets and priority classes, and from v0.35 claims. It may evict
        and record Events unless it is a dry run. It may read C(metrics.k8s.io), or the Secrets of one namespace, only
        if its policy needs them. As a Deployment, it may create Leases in kube-system and renew its own.
    author: The evenkeel.k8s developers
    options:
      descheduler_state:
        description:
          - V(present) applies the objects, and V(absent) removes those that the role made.
          - V(rendered) writes them to C(descheduler.yaml) in O(descheduler_manifest_dir), and contacts no cluster.
        type: str
        choices: [present, absent, rendered]
        default: present
      descheduler_connection:
        description:
          - Connection options, named as in kubernetes.core. Defaults to C(evenkeel_connection).
          - What it leaves out comes from C(module_defaults) and from the environment.
        type: dict
      descheduler_wait:
        description: Wait until a Deployment has rolled out or a Job has finished, and fail with the cause if not.
        type: bool
        default: true
      descheduler_wait_timeout:
        description: How many seconds to wait.
        type: int
        default: 300
      descheduler_manifest_dir:
        description:
          - The folder for V(rendered). Defaults to C(manifests/<inventory_hostname>).
          - A relative path starts where Ansible was started.
        type: path
      descheduler_policy:
        description: A v1alpha2 or v1alpha1 policy, as a mapping or as YAML text.
        type: raw
        default: {}
      descheduler_policy_file:
        description:
          - A file that holds the policy, in place of O(descheduler_policy).
          - A relative path starts where Ansible was started.
        type: path
        default: ""
      descheduler_dry_run:
        description: Only log the evictions, even with a policy.
        type: bool
        default: false
      descheduler_kind:
        description:
          - The kind of workload. Changing it removes the old one.
          - A CronJob runs for at most 30 minutes each time, and its next run uses a changed policy.
          - A Job runs once. It is replaced after a failure, or when the policy changes.
          - A Deployment elects a leader, whose Lease stays behind. Its pods are replaced when the policy changes.
        type: str
        choices: [CronJob, Job, Deployment]
        default: CronJob
      descheduler_schedule:
        description: When a CronJob runs, as a cron expression.
        type: str
        default: "*/10 * * * *"
      descheduler_interval:
        description: The time between a Deployment's runs, with a unit.
        type: str
        default: 10m
      descheduler_version:
        description:
          - The release, from V(v0.34.0) on. The RBAC and the checks on the policy follow from it.
          - With O(descheduler_image), set it to the release that the image holds.
        type: str
        default: v0.36.0
      descheduler_registry:
        description: The registry, or a mirror of it with any path prefix.
        type: str
        default: registry.k8s.io
      descheduler_image:
        description: A whole image reference, with its tag or digest, in place of the registry's.
        type: str
        default: ""
      descheduler_image_pull_secrets:
        description: Names of Secrets in kube-system.
        type: list
        elements: str
        default: []
      descheduler_replicas:
        description: How many pods a Deployment has.
        type: int
        default: 1
      descheduler_resources:
        description: The container's requests and limits.
        type: dict
        default:
          requests:
            cpu: 500m
            memory: 256Mi
      descheduler_node_selector:
        description: The pod's node selector.
        type: dict
        default: {}
      descheduler_tolerations:
        description: The pod's tolerations.
        type: list
        elements: dict
        default: []
      descheduler_affinity:
        description: The pod's affinity. Unless it has a C(nodeAffinity), the pod keeps off Windows nodes.
        type: dict
        default: {}
      descheduler_extra_args:
        description: More command-line arguments.
        type: list
        elements: str
        default: []
