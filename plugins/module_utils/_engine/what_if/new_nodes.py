"""Nodes that are like an existing one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

from ..cluster.constraints import HOSTNAME
from ..cluster.node import POOL_LABELS, Node
from ..cluster.nodeset import NodeSet, node_set
from ..cluster.pod import Pod
from ..cluster.taints import is_passing
from ..cluster.volumes import PLACE_LABELS
from ..rules.groups import static_ref
from .arrivals import Arrival, Stuck, ends_with_its_node, model_pod, new_pod_like, pinned, waiting_daemons
from .simulation import Simulation


def add_nodes(simulation: Simulation, model: Node, number: int) -> list[Stuck]:
    """They are Ready and not cordoned, whatever the model is. Returns the daemons that admission refuses them."""
    snapshot = simulation.snapshot
    unused = (name for index in count(1) if (name := f"{model.name}-new-{index}") not in snapshot.nodes)
    names = list(islice(unused, number))
    for name in names:
        snapshot.put(
            replace(
                model,
                name=name,
                labels={**model.labels, **dict.fromkeys(_naming_labels(model), name)},
                taints=tuple(taint for taint in model.taints if not is_passing(taint)),
                ready=True,
                cordoned=False,
                deleting=False,
                created=snapshot.now,
                images={},
            )
        )
        if limits := snapshot.attach_limits.get(model.name):
            snapshot.put(replace(limits, node=name))
    return _start_agents(simulation, model, node_set(snapshot.nodes[name] for name in names))


def _start_agents(simulation: Simulation, model: Node, new: NodeSet) -> list[Stuck]:
    """They are the first pods on a new node, and one waits there only if it is too large."""
    snapshot, quotas = simulation.snapshot, simulation.quotas
    copies: dict[Pod, Node] = {}
    refusals: dict[Pod, str] = {}
    for pod, suited in sorted(_agents(simulation, model), key=lambda agent: -agent[0].spec.priority):
        like = new_pod_like(snapshot, simulation.admission, pod) if pod.is_daemon else pod
        own = {_copy(pod, like, node): node for node in snapshot.nodes.among(new & suited)}
        if not pod.static and (flaw := simulation.admission.flaw(pod, like)):
            refusals |= dict.fromkeys(own, flaw)
        copies |= own
    refusals |= quotas.refusals(quotas.use(), (), (pod for pod in copies if not pod.static and pod not in refusals))
    for pod, node in copies.items():
        if pod not in refusals:
            fits = all(node.load(name) + n <= node.allocatable.get(name, 0) for name, n in pod.spec.requests.items())
            snapshot.put(pod.booked(node.name, "Running", ready=True) if fits or pod.static else pod)
    return [Stuck(Arrival(pod), why) for pod, why in refusals.items()]


def _agents(simulation: Simulation, model: Node) -> Iterator[tuple[Pod, NodeSet]]:
    """A pod like each that a new node may get, with the nodes that it is meant for.

    A DaemonSet's template decides, since the model may lack a pod for a taint that will pass. Where we cannot read the
    template, the model's pods do. If the model has such a taint, those of the other nodes count too.
    """
    snapshot, filters = simulation.snapshot, simulation.scheduler.filters
    for ref, owner in snapshot.controllers.items():
        if ref.kind == "DaemonSet" and owner.template and not owner.deleting and not owner.template.node_name:
            pods = [pod for pod in snapshot.siblings(ref) if pod.active]
            if pod := model_pod(snapshot, owner, [pod for pod in pods if pod.node == model.name] or pods):
                yield pod, filters.affinity(owner.template.spec) & filters.tolerated(owner.template.spec)
    own = [pod for pod in model.pods.values() if ends_with_its_node(snapshot, pod)]
    own += waiting_daemons(snapshot, model.name)
    yield from ((pod, snapshot.nodes.all) for pod in own if not snapshot.template_of(pod))
    if any(map(is_passing, model.taints)):
        others = {pod.owner: pod for pod in snapshot.pods.values() if pod.is_daemon and pod.active}
        for pod in own:
            others.pop(pod.owner, None)
        for pod in others.values():
            if not snapshot.template_of(pod) and not snapshot.is_orphan(pod):
                yield pod, snapshot.nodes.select(pod.spec.node_selector) & filters.tolerated(pod.spec)


def _naming_labels(node: Node) -> list[str]:
    """Drivers of local disks tie a volume to its node by a label of their own, whose value is the node's name."""
    names, shared = (node.name, node.labels.get(HOSTNAME)), (*PLACE_LABELS, *POOL_LABELS)
    return [HOSTNAME, *(key for key, value in node.labels.items() if value in names and key not in shared)]


def _copy(pod: Pod, like: Pod, node: Node) -> Pod:
    name = static_ref(pod).name if pod.static else pod.name
    return replace(
        like,
        uid=f"{pod}@{node.name}",
        name=f"{name}-{node.name}",
        spec=pinned(like.spec, node.name),
        node=None,
        nominated=None,
        phase="Pending",
        ready=False,
        replaces=None,
    )
