"""What k8s_simulate returns. The changes come first, then shrink, and tolerate and explain look at what is left."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..cluster.constraints import HOSTNAME
from ..cluster.nodeset import node_set
from ..cluster.pod import Pod, Ref
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..errors import InputError
from ..results.misspellings import check_scope
from ..sources.kinds import TO_SIMULATE
from ..sources.listing import open_cluster
from . import caveats
from .arrivals import Arrival, replacement_for, waiting_daemons
from .explanation import Explanation
from .new_nodes import add_nodes
from .questions import MOST_PODS, Questions, SimulateOptions
from .result import Answers, Row, node_state, result_of
from .scaling import SCALABLE, Scaling, incomplete_workloads
from .shrink import Shrinking
from .simulation import Simulation
from .tolerance import each_loss


def simulate(parameters: Mapping[str, Any]) -> Row:
    options = SimulateOptions.read(parameters)
    source = open_cluster(parameters, TO_SIMULATE)
    return answer(source.snapshot, options) | {"server": source.server}


def answer(snapshot: Snapshot, options: SimulateOptions) -> Row:
    """The snapshot is left as it was."""
    scope = options.scope
    warnings = snapshot.warnings + check_scope(snapshot, scope)
    questions = Questions(options, snapshot)
    subject = questions.subject()
    with snapshot.transaction():
        simulation = Simulation(snapshot, options.profiles)
        found = Answers(before={node.name: node_state(node) for node in snapshot.nodes if scope.has_node(node)})
        _change(simulation, questions, scope, found)
        if options.shrink:
            _shrink(simulation, questions, options, found)
        for label in options.tolerate:
            _tolerate(simulation, label, scope, found)
        if subject:
            _explain(simulation, subject, found)
        outcomes = [found.outcome, *(loss.outcome for _, loss in found.losses)]
        found.caveats += [*caveats.of_doubts(outcomes), *caveats.of_host_paths(snapshot, outcomes)]
        for scaling, _, _, room in found.scaled:
            found.caveats += caveats.of_headroom(scaling.top.ref, room.doubt)
        result = result_of(snapshot, scope, found, options.max_rows)
    return result | {"warnings": warnings + simulation.scheduler.warnings}


def _change(simulation: Simulation, questions: Questions, scope: Scope, found: Answers) -> None:
    snapshot, removed = simulation.snapshot, questions.nodes_to_remove()
    removed_names = {node.name for node in removed}
    incomplete = list(incomplete_workloads(snapshot, removed_names))
    simulation.take_as_gone(pod for pod in snapshot.pods.values() if pod.terminating)
    pending = set(snapshot.pending)
    refused = [stuck for model, number in questions.nodes_to_add() for stuck in add_nodes(simulation, model, number)]
    for daemon in [pod for node in removed for pod in waiting_daemons(snapshot, node.name)]:
        snapshot.drop(daemon)
    scalings = [Scaling(simulation, top, replicas) for top, replicas in questions.replicas()]
    before = [len(scaling.pods()) for scaling in scalings]
    scaled = {scaling.top.ref for scaling in scalings}
    catching_up = [Scaling(simulation, top, top.replicas or 0) for top in incomplete if top.ref not in scaled]
    _check_size(catching_up)
    waiting = [Arrival(snapshot.as_scheduled(pod), None, uid in pending) for uid, pod in snapshot.pending.items()]
    for scaling in (*scalings, *catching_up):
        wanted, flawed = scaling.apply(removed_names)
        waiting += wanted
        refused += flawed
    down = [node for node in snapshot.nodes if not node.ready and node.name not in removed_names]
    stranded, hanging = simulation.give_up_on(down, scaled)
    waiting += stranded
    refused += hanging
    lost = [pod for node in removed for pod in node.pods.values() if not pod.belongs_to_node]
    outcome = simulation.predict(node_set(removed), simulation.baseline(), scope, waiting)
    outcome.refuse(refused, scope)
    simulation.enact(node_set(removed), outcome)
    found.outcome = outcome.within(scope)
    found.scaled = [
        (s, old, sum(bool(pod.node) for pod in s.pods()), s.headroom()) for s, old in zip(scalings, before, strict=True)
    ]
    found.caveats += caveats.of_order(outcome)
    created = [*found.outcome.placed, *(stuck.arrival for stuck in found.outcome.unschedulable)]
    found.caveats += caveats.of_missing_replicas(created, snapshot)
    keys = caveats.vanished_keys(snapshot, (label for node in removed for label in node.labels.items()))
    found.caveats += caveats.of_spread(snapshot, filter(scope.has_pod, lost), keys)
    found.caveats += caveats.of_autoscalers(snapshot, scaled)


def _check_size(catching_up: list[Scaling]) -> None:
    lacking = {scaling: scaling.replicas - len(scaling.pods()) for scaling in catching_up}
    if sum(lacking.values()) > MOST_PODS:
        top = max(lacking, key=lacking.__getitem__).top
        raise InputError(
            f"The workloads lack more than {MOST_PODS:,} pods, which is the most that we simulate. "
            f"{top.ref.namespace}/{top.ref} asks for {top.replicas:,} replicas: give it another number in scale."
        )


def _shrink(simulation: Simulation, questions: Questions, options: SimulateOptions, found: Answers) -> None:
    shrinking = Shrinking(simulation, options)
    candidates = shrinking.candidates()
    found.prices = questions.prices(candidates) if options.prices else None
    found.removable, found.moves = shrinking.run(candidates, found.prices or {})
    found.why_needed, found.obstacles = shrinking.why_needed, shrinking.obstacles
    if found.removable:
        found.caveats += caveats.of_fatal_losses(shrinking.fatal_today)
        found.caveats += caveats.of_unread_volumes(simulation.snapshot)
    found.caveats += caveats.of_waits(simulation.snapshot, found.moves)
    found.caveats += caveats.of_cordoned_spread(shrinking.held_by_spread(found.removable))
    shrinking.enact(found.removable, found.moves)


def _tolerate(simulation: Simulation, label: str | None, scope: Scope, found: Answers) -> None:
    snapshot, cases = simulation.snapshot, list(each_loss(simulation, label, scope))
    cases.sort(key=lambda loss: (loss.rank, -len(loss.outcome.stuck), -len(loss.outcome.outages), loss.name))
    found.losses += [(label, loss) for loss in cases]
    found.caveats += next(filter(None, (list(caveats.of_order(x.outcome, f"The loss of {x.name}")) for x in cases)), [])
    found.caveats += caveats.of_survivors(snapshot, filter(scope.has_pod, simulation.missing_today()))
    found.caveats += caveats.of_unlabelled(snapshot, label, scope)
    placed = (pod for pod in snapshot.pods.values() if pod.spec.spread and pod.node and scope.has_pod(pod))
    found.caveats += caveats.of_spread(snapshot, placed, {HOSTNAME, label or HOSTNAME})


def _explain(simulation: Simulation, subject: Ref, found: Answers) -> None:
    """A workload stands for a pod of it that has no place, or else for one more replica."""
    snapshot = simulation.snapshot

    def is_meant(pod: Pod) -> bool:
        return subject in (Ref(pod.namespace, "Pod", pod.original.name), snapshot.workload_ref(pod))

    waiting = [stuck.arrival.pod for stuck in found.outcome.stuck]
    waiting += map(snapshot.as_scheduled, snapshot.pending.values())
    top = snapshot.controllers.get(subject)
    with snapshot.transaction():
        if pod := next(filter(is_meant, waiting), None):
            snapshot.drop(pod)
        elif top and top.ref.kind in SCALABLE:
            pod = next(Scaling(simulation, top, 0).further_pods())
        elif old := next((pod for pod in snapshot.pods.values() if pod.active and is_meant(pod)), None):
            snapshot.drop(old)
            new = replacement_for(snapshot, simulation.admission, old)
            pod = new.pod if new else snapshot.as_scheduled(old)
        else:
            raise InputError(f"explain: {subject.namespace}/{subject} has no pod once the other changes are made.")
        found.explained = pod, Explanation(snapshot, simulation.scheduler, pod).fits()
        if doubt := simulation.scheduler.doubt(pod):
            found.caveats.append(f"The explanation of {pod} may be incomplete: {doubt}.")
