"""The nodes that a cluster can do without. The search proposes them, and a simulated k8s_drain has the last word."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet, node_set
from ..cluster.pod import Pod, Ref
from ..cluster.scope import Scope
from ..cluster.selectors import EVERYTHING
from ..cluster.volumes import Volume
from ..drain.plan import drain_guards, drain_policy, plan_drain
from ..methods.table import METHODS
from ..planning.bookings import book_end, book_start
from ..planning.bound_strategy import BoundStrategy
from ..planning.drain_rules import broken_rules
from ..planning.guards import Guards
from ..planning.moves import Move
from ..planning.planner import Planner
from ..rules.data import local_volumes
from ..rules.groups import Groups
from ..rules.marks import mark_on
from ..rules.reasons import Reason, Refusal
from ..scheduler.profile import Profiles
from ..strategies.drain import DrainRules
from ..strategies.high_node_utilization import drainable_pods
from ..strategies.packing import Packing, PackingSearch
from ..wording import some
from .shortfalls import Shortfalls
from .simulation import Simulation
from .tolerance import each_loss, failure_domains

# The search places about this many pods. Further answers are checked until this many moves have been simulated.
_PLACEMENTS, _MOVES = 15_000, 1500
_PLACEMENTS_A_MOVE = 10  # take about as long


@dataclass
class Shrinking:
    """One search for the nodes that can be drained together."""

    simulation: Simulation
    profiles: Profiles
    scope: Scope
    guards: Guards
    rules: DrainRules  # without nodes
    tolerate: Sequence[str | None] = ()  # a label, or None for each node alone
    why_needed: dict[str, str] = field(default_factory=dict, init=False)  # by node
    obstacles: Counter[str] = field(default_factory=Counter, init=False)  # on how many nodes each reason keeps a pod

    def __post_init__(self) -> None:
        self._snapshot = self.simulation.snapshot
        self._guards = replace(self.guards, scope=replace(self.scope, nodes=EVERYTHING))
        self._tied: set[Ref] = set()  # the workloads that have pods tied to one failure domain today
        self._short: set[tuple[str, Ref | None]] = set()  # each loss, with a group that it leaves short today
        self._fatal: set[str] = set()  # the losses that an earlier answer did not survive
        self._moves_left = _MOVES
        self._groups, self._shortfalls = Groups(self._snapshot), Shortfalls(self._snapshot)

    def candidates(self) -> list[Node]:
        """The nodes that nothing of their own, or of their pods, keeps in use."""
        snapshot = self._snapshot
        rules = replace(self.rules, nodes=frozenset(node.name for node in snapshot.nodes))
        lifted = replace(rules, delete_emptydir_data=True)  # so that it says what else keeps such a pod
        guards = drain_guards(lifted, self._guards)
        [drain] = Planner(snapshot, drain_policy(lifted, guards), guards, METHODS, self.profiles).strategies
        found, volumes = [], local_volumes(snapshot)
        for node in filter(self.scope.has_node, snapshot.nodes):
            why = _own_reason(node, volumes.get(node.name, [])) or self._quorum_on(node)
            if why := why or self._needed_by_a_group([node]).get(node.name) or self._what_cannot_move(node, drain):
                self.why_needed[node.name] = why
            else:
                found.append(node)
        return found

    def _quorum_on(self, node: Node) -> str | None:
        """A member of etcd still counts once its node is gone, so the rest could bear one failure less."""
        groups = (self._groups.own(pod) for pod in node.pods.values() if pod.static)
        return next(
            (f"it runs a member of {group}, which needs a majority" for group in groups if group.needs > 1), None
        )

    def _needed_by_a_group(self, chosen: list[Node]) -> dict[str, str]:
        """A drain leaves daemons and static pods where they are, so they end with their nodes."""
        ending = (pod for node in chosen for pod in node.pods.values() if pod.belongs_to_node)
        return {
            node.name: f"without it, {shortfall}"
            for shortfall in self._shortfalls.after(node_set(chosen), ending)[:1]
            for node in self._snapshot.nodes.among(shortfall.nodes)
        }

    def _what_cannot_move(self, node: Node, drain: BoundStrategy) -> str:
        """One pod for each reason, since the node can go only once all of them are dealt with."""
        causes: dict[Reason, str] = {}
        for pod in drainable_pods(node):
            broken = broken_rules(self._snapshot, self.rules, pod)
            for refusal in filter(None, [*broken, drain.refusal(pod)]):
                causes.setdefault(refusal.reason, f"{pod} cannot move ({_with_cure(refusal)})")
        for pod in () if self.guards.allow_downtime else node.pods.values():
            if pod.belongs_to_node and (mark := mark_on(pod, self._snapshot.now)):
                refusal = Refusal(Reason.MARKED, f"{mark}; allow_downtime lets it")
                causes.setdefault(refusal.reason, f"{pod} would end with the node ({refusal})")
        self.obstacles.update(reason.label for reason in causes)
        return "; ".join(causes.values())

    def run(self, candidates: list[Node], prices: Mapping[str, float]) -> tuple[list[Node], list[Move]]:
        """Returns the nodes that can go and the moves that empty them. `prices` is by node."""
        simulation, nodes = self.simulation, self._snapshot.nodes
        if fault := self._survey_losses():
            self.why_needed = {node.name: fault for node in candidates} | self.why_needed
            return [], []
        search = PackingSearch(
            self._snapshot,
            simulation.scheduler,
            leaving={node.name: drainable_pods(node) for node in candidates},
            homes=simulation.scheduler.filters.open,
            replacement=simulation.admission.replacement,
            placements=_PLACEMENTS,
            worth=prices,
            spare=min(
                (list(failure_domains(simulation, x, self.scope).values()) for x in self.tolerate), key=len, default=[]
            ),
        )
        best, moves = search.rate(0), list[Move]()
        for packing in search.search():
            if packing[:3] <= best[:3] or self._moves_left <= 0:
                break
            checked, its_moves = self._trim(packing, search, best)
            if checked[:3] > best[:3]:
                best, moves = checked, its_moves
        removable = list(nodes.among(best.nodes))
        usual = "the other nodes have too little room to take its pods" + " and survive a loss" * bool(self.tolerate)
        with self._snapshot.transaction():
            self.enact(removable, moves)
            for node in candidates:
                self.why_needed.setdefault(node.name, self._why_no_place(search.misfits.get(node.name)) or usual)
        return removable, moves

    def _why_no_place(self, old: Pod | None) -> str | None:
        """In the smaller cluster, which may not be the one in which the search met this pod."""
        snapshot, scheduler = self._snapshot, self.simulation.scheduler
        if not old or old.uid not in snapshot.pods:
            return None
        new, others = self.simulation.admission.replacement(old), snapshot.nodes.all & ~snapshot.nodes[old.node].bit
        with snapshot.transaction():
            snapshot.drop(old)
            if not others or scheduler.feasible(new) & others:
                return None
            return f"{old} would find no place: {scheduler.explain(new, others)}"

    def enact(self, removable: list[Node], moves: list[Move]) -> None:
        """Leaves the snapshot as the drain, and the removal of the nodes, would leave the cluster."""
        for move in moves:
            book_start(self._snapshot, move)
            book_end(self._snapshot, move, move.new)
        self.simulation.remove(removable)

    def _survey_losses(self) -> str | None:
        """Notes what no number of nodes could save. Returns why there is no room to spare, if there is none."""
        for label in self.tolerate:
            for loss in each_loss(self.simulation, label, self.scope):
                if loss.homeless:
                    fate = (
                        "find no place" if loss.outcome.unschedulable or loss.outcome.uncertain else "are not created"
                    )
                    return f"even with every node, some pods {fate} after the loss of {loss.name}"
                self._tied |= {self._snapshot.workload_ref(stuck.arrival.pod) for stuck in loss.outcome.stuck}
                self._short |= {(loss.name, shortfall.group) for shortfall in loss.outcome.shortfalls}
        return None

    def _trim(self, packing: Packing, search: PackingSearch, to_beat: Packing) -> tuple[Packing, list[Move]]:
        """Keeps nodes in use until the rest can be drained. Once the effort is spent, it keeps more at each step."""
        snapshot, step = self._snapshot, 1
        while packing[:3] > to_beat[:3]:
            chosen = list(snapshot.nodes.among(packing.nodes))
            if reasons := self._needed_by_a_group(chosen):
                packing = self._keep(packing, search, reasons, 1)
                continue
            rules = replace(self.rules, nodes=frozenset(node.name for node in chosen))
            plan, blockers = plan_drain(snapshot, rules, self._guards, self.profiles)
            self._moves_left -= len(plan.moves) + len(blockers) + 1
            reasons = {str(pod.node): f"{pod} could not be drained ({refusal})" for pod, refusal in blockers}
            if not reasons and not (reasons := self._needed_to_survive(chosen, plan.moves)):
                return packing, plan.moves
            if self._moves_left <= 0:
                step = max(2 * step, len(reasons) if blockers else packing.size // 20)
            packing = self._keep(packing, search, reasons, step)
        return to_beat, []

    def _keep(self, packing: Packing, search: PackingSearch, reasons: dict[str, str], number: int) -> Packing:
        """Takes the cheapest of the nodes that have a reason to stay out of the answer."""
        kept = sorted(reasons, key=lambda name: (search.worth.get(name, 1), -len(search.leaving[name])))[:number]
        self.why_needed |= {name: reasons[name] for name in kept}
        return search.rate(packing.nodes & ~node_set(self._snapshot.nodes[name] for name in kept))

    def _needed_to_survive(self, chosen: list[Node], moves: list[Move]) -> dict[str, str]:
        """The chosen nodes that would help with a loss that the smaller cluster does not survive, with the reason."""
        snapshot = self._snapshot
        for label in self.tolerate:
            with snapshot.transaction():
                self.enact(chosen, moves)
                fatal = self._first_fatal_loss(label)
            if fatal:
                name, harm, victim = fatal
                useful = self._of_use_to(victim, chosen)
                useful &= ~snapshot.nodes.domains(label).get(name, 0) if label else useful
                why = f"without it, {harm} after the loss of {name}"
                return {node.name: why for node in [n for n in chosen if n.bit & useful] or chosen}
        return {}

    def _of_use_to(self, victim: Pod | Ref | None, chosen: list[Node]) -> NodeSet:
        """Where the pod could run, or the chosen nodes that hold a member of the group."""
        if isinstance(victim, Pod):
            return self.simulation.scheduler.within_reach(victim)
        return node_set(n for n in chosen if any(group.ref == victim for group in self._groups.of(n.pods.values())))

    def _first_fatal_loss(self, label: str | None) -> tuple[str, str, Pod | Ref | None] | None:
        """Its name and its harm, and the pod or the group that suffers it.

        The next answer most often fails where the last one did.
        """
        snapshot = self._snapshot
        for loss in each_loss(self.simulation, label, self.scope, first=self._fatal):
            pods = sum(len(node.pods) for node in snapshot.nodes.among(loss.nodes))
            self._moves_left -= pods * max(len(loss.outcome.counts), 1) // _PLACEMENTS_A_MOVE
            for stuck in loss.outcome.stuck:
                if not stuck.tied or snapshot.workload_ref(stuck.arrival.pod) not in self._tied:
                    self._fatal.add(loss.name)
                    return loss.name, f"{stuck.arrival.pod} would find no place", stuck.arrival.pod
            for shortfall in loss.outcome.shortfalls:
                if (loss.name, shortfall.group) not in self._short:
                    self._fatal.add(loss.name)
                    return loss.name, str(shortfall), shortfall.group
        return None


def _with_cure(refusal: Refusal) -> str:
    return f"{refusal}; delete_emptydir_data lets it move" if refusal.reason is Reason.EMPTY_DIR else str(refusal)


def _own_reason(node: Node, volumes: list[Volume]) -> str | None:
    if node.virtual or not node.ready:
        return f"it is {'virtual' if node.virtual else 'not Ready'}"
    if node.control_plane:
        return "it belongs to the control plane"
    if volumes:
        named = (f"{volume.name} (claim {'/'.join(volume.claim or ())})" for volume in volumes)
        return f"it holds the data of the local volume{'s' * (len(volumes) > 1)} {some(named)}"
    return "its scale-down is disabled" if node.scale_down_disabled else None
