"""A small cluster as people run it on their own machines: with operators, local disks and a few true singletons."""

from tests.builder import PROBED, Cluster, anti_affinity

from .cloudnative_pg import CloudNativePG
from .eck import Elasticsearch
from .jobs import Job
from .kubevirt import VirtualMachine
from .longhorn import Longhorn
from .rook import Rook
from .runners import Runners
from .strimzi import Kafka
from .unknown import UnknownOperator
from .zalando import Zalando

CONTROL_PLANE = "control-1"
WORKERS = tuple(f"worker-{number}" for number in range(1, 6))
# The workloads that cannot stay up through a pass, as `allow_downtime_for` names them.
SINGLETONS = ("tools/Deployment/wiki", "monitoring/StatefulSet/prometheus")
ROLE = "node-role.kubernetes.io/control-plane"


def with_operators(now=None):
    """Returns the cluster and its stand-ins, for `operate(lab, cluster, *operators)`."""
    c = Cluster(now)
    one, two, three, four, five = WORKERS
    c.node(CONTROL_PLANE, labels={ROLE: ""}, taints=[f"{ROLE}:NoSchedule"])
    c.nodes(*WORKERS, cpu="8", memory="32Gi")
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        c.static_pod(name, [CONTROL_PLANE], priority=2_000_001_000)
    everywhere = {"tolerations": [{"operator": "Exists"}]}
    c.daemonset("network", dict.fromkeys((CONTROL_PLANE, *WORKERS), 1), namespace="kube-system", spec=everywhere)
    c.daemonset("log-shipper", dict.fromkeys(WORKERS, 1), namespace="monitoring")

    def app(make, namespace, name, on, spec=PROBED, **options):
        make(name, dict.fromkeys(on, 1), namespace=namespace, spec=spec, **options)
        c.service(name, namespace)

    longhorn = Longhorn(c, WORKERS)
    on_control_plane = PROBED | {"tolerations": [{"key": ROLE, "operator": "Exists"}]}
    app(c.deployment, "kube-system", "dns", (CONTROL_PLANE, one), on_control_plane, priority=2_000_000_000)
    app(c.deployment, "shop", "web", (one, three, five))
    c.budget("web", max_unavailable=1, namespace="shop")
    app(c.deployment, "shop", "checkout", (two,))
    app(c.statefulset, "shop", "redis", (two, four, five), PROBED | anti_affinity("redis"), claim="data", local=True)
    c.budget("redis", max_unavailable=1, namespace="shop")
    pages = longhorn.volume("wiki", replicas=(one, two, three), namespace="tools")
    app(c.deployment, "tools", "wiki", (three,), PROBED | pages, strategy="Recreate")
    app(c.statefulset, "monitoring", "prometheus", (four,), claim="data", local=True)
    return c, [
        longhorn,
        CloudNativePG(c, (one, two, three), local=True),
        Zalando(c, (four, five, one)),
        Rook(c, (three, four, five), monitors=(three, four, five)),
        Elasticsearch(c, (one, three, five), local=True),
        Kafka(c, (one, two, four)),
        VirtualMachine(c, two),
        UnknownOperator(c, (two, three, four)),
        Runners(c, (five,), listener=one),
        Job(c, (two,)),
    ]
