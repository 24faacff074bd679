---
argument_specs:
  main:
    short_description: Install metrics-server
    description:
      - Installs metrics-server in kube-system, unless someone else provides the metrics API.
      - It registers the APIService once the pods are Ready. After a failure it removes one that it has just made, since
        an APIService that does not answer keeps namespaces from being deleted.
    author: The evenkeel.k8s developers
    options:
      metrics_server_state:
        description:
          - V(present) applies the objects, and V(absent) removes those that the role made.
          - V(rendered) writes them to C(metrics-server.yaml) in O(metrics_server_manifest_dir), and contacts no cluster.
        type: str
        choices: [present, absent, rendered]
        default: present
      metrics_server_connection:
        description:
          - Connection options, named as in kubernetes.core. Defaults to C(evenkeel_connection).
          - What it leaves out comes from C(module_defaults) and from the environment.
        type: dict
      metrics_server_wait:
        description: Wait until node metrics come back, and fail with the cause if they do not.
        type: bool
        default: true
      metrics_server_wait_timeout:
        description: How many seconds to wait.
        type: int
        default: 300
      metrics_server_manifest_dir:
        description:
          - The folder for V(rendered). Defaults to C(manifests/<inventory_hostname>).
          - A relative path starts where Ansible was started.
        type: path
      metrics_server_version:
        description:
          - The image's tag. When empty, the newest pinned release that supports the cluster's version.
          - That is v0.9.0 from Kubernetes 1.34, v0.8.1 from 1.31, v0.7.2 from 1.27, and v0.6.4 from 1.25.
          - With V(rendered), which asks no cluster, that is the newest of all.
        type: str
        default: ""
      metrics_server_registry:
        description: The registry, or a mirror of it with any path prefix.
        type: str
        default: registry.k8s.io
      metrics_server_image:
        description: A whole image reference, with its tag or digest, in place of the registry's.
        type: str
        default: ""
      metrics_server_image_pull_secrets:
        description: Names of Secrets in kube-system.
        type: list
        elements: str
        default: []
      metrics_server_replicas:
        description: How many pods to run. Two or more are spread over the nodes, and get a PodDisruptionBudget.
        type: int
        default: 1
      metrics_server_resources:
        description: The container's requests and limits.
        type: dict
        default:
          requests:
            cpu: 100m
            memory: 200Mi
      metrics_server_node_selector:
        description: The pod's node selector.
        type: dict
        default: {}
      metrics_server_tolerations:
        description: The pod's tolerations.
        type: list
        elements: dict
        default: []
      metrics_server_affinity:
        description: The pod's affinity. Unless it has a C(nodeAffinity), the pod keeps off Windows nodes.
        type: dict
        default: {}
      metrics_server_host_network:
        description:
          - Run in the node's network, for an overlay network that the API server cannot reach.
          - Each replica then needs a node of its own, and an update stops a pod before it starts the next.
        type: bool
        default: false
        version_added: 1.1.0
      metrics_server_port:
        description:
          - The port on which the API server reaches the pods. Defaults to 10250, or 10251 in the node's network.
          - The kubelet has 10250 in the node's network and on EKS Fargate, so choose another there.
        type: int
        version_added: 1.1.0
      metrics_server_extra_args:
        description: More command-line arguments.
        type: list
        elements: str
        default: []
      metrics_server_kubelet_address_types:
        description: The kinds of node address by which to reach a kubelet, the preferred one first.
        type: list
        elements: str
        choices: [InternalIP, ExternalIP, Hostname, InternalDNS, ExternalDNS]
        default: [InternalIP, ExternalIP, Hostname]
      metrics_server_kubelet_ca:
        description: The PEM certificate of the authority that signed the kubelets' certificates, if not the cluster's.
        type: str
        default: ""
      metrics_server_kubelet_insecure_tls:
        description: Do not verify the kubelets' certificates.
        type: bool
        default: false
