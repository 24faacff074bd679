"""The nodes that a cluster can do without. The search proposes them, and a simulated k8s_drain has the last word."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet, node_set
from ..cluster.pod import Pod, Ref
from ..cluster.quantity import CPU, MEMORY, percent
from ..cluster.volumes import Volume
from ..drain.plan import DrainPlan, assume_cordoned, drain_guards, drain_policy, plan_drain
from ..methods.table import METHODS
from ..planning.bookings import book_end, book_start
from ..planning.drain_rules import broken_rules
from ..planning.guards import Guards, full_name
from ..planning.moves import Move, Turn
from ..planning.planner import Planner
from ..rules.data import data_on_its_node, local_volumes
from ..rules.groups import Groups, is_control_plane
from ..rules.health import is_stuck
from ..rules.marks import mark_on
from ..rules.reasons import Reason, Refusal
from ..scheduler.faults import FaultKind
from ..strategies.drain import DrainRules
from ..strategies.high_node_utilization import drainable_pods
from ..strategies.packing import Packing, PackingSearch, headroom
from ..wording import some
from .arrivals import ends_with_its_node
from .questions import SimulateOptions
from .simulation import Simulation
from .tolerance import each_loss, failure_domains

# The search places about this many pods. Further answers are checked until this many moves have been simulated.
_PLACEMENTS, _MOVES = 15_000, 1500
_PLACEMENTS_A_MOVE = 10  # take about as long


class Shrinking:
    """One search for the nodes that can be drained together."""

    def __init__(self, simulation: Simulation, options: SimulateOptions) -> None:
        self.simulation, self._snapshot = simulation, simulation.snapshot
        self.why_needed: dict[str, str] = {}  # by node
        self.obstacles: Counter[str] = Counter()  # on how many nodes each reason keeps a pod
        self.fatal_today: list[str] = []  # the losses that the cluster does not survive with every node
        self._scope, self._tolerate, self._ceiling = options.scope, options.tolerate, options.max_utilization
        self._profiles = options.profiles
        # How long the drains would take is not the question, so no simulated watch runs into the timeout.
        self._guards = Guards(
            surge=options.surge,
            allow_downtime=options.allow_downtime,
            allow_downtime_for=options.allow_downtime_for,
            make_room=True,
            min_ready_seconds=0,
        )
        self._rules = DrainRules(frozenset(), ignore_daemonsets=True, delete_emptydir_data=options.delete_emptydir_data)
        self._leaving: dict[str, list[Pod]] = {}  # by candidate, the pods that need a place elsewhere
        self._blocked: dict[str, Pod] = {}  # by node, a pod for which a drain found no place
        self._tied: set[Ref] = set()  # the workloads that have pods tied to one failure domain today
        self._down: set[Ref] = set()  # those that stay down after some loss today
        self._short: set[tuple[str, Ref | None]] = set()  # each loss, with a group that it leaves short today
        self._fatal: set[str] = set()  # the losses that an earlier answer did not survive
        self._moves_left = _MOVES
        self._groups, self._shortfalls = Groups(self._snapshot), simulation.baseline().shortfalls
        # With its rule on emptyDir lifted, the drain says what else keeps such a pod.
        every = frozenset(node.name for node in self._snapshot.nodes)
        lifted = replace(self._rules, nodes=every, delete_emptydir_data=True)
        guards = drain_guards(lifted, self._guards)
        [self._drain] = Planner(
            self._snapshot, drain_policy(lifted, guards), guards, METHODS, self._profiles
        ).strategies

    def candidates(self) -> list[Node]:
        """The nodes that nothing of their own, or of their pods, keeps in use."""
        snapshot = self._snapshot
        found, volumes = [], local_volumes(snapshot)
        nodes = list(filter(self._scope.has_node, snapshot.nodes))
        own = {
            node.name: _own_reason(node, volumes.get(node.name, [])) or self._needed_by_a_group([node]).get(node.name)
            for node in nodes
        }
        by_pods = self._what_cannot_move([node for node in nodes if not own[node.name]])
        for node in nodes:
            if why := own[node.name] or by_pods[node.name]:
                self.why_needed[node.name] = why
            else:
                found.append(node)
                pods = (pod for pod in drainable_pods(node) if not ends_with_its_node(snapshot, pod))
                self._leaving[node.name] = [pod for pod in pods if not self._drain.disruption.will_finish(pod)]
        return found

    def _needed_by_a_group(self, chosen: list[Node]) -> dict[str, str]:
        """A drain leaves daemons and static pods where they are, so they end with their nodes."""
        ending = (pod for node in chosen for pod in node.pods.values() if pod.belongs_to_node)
        return {
            node.name: f"without it, {shortfall}"
            for shortfall in self._shortfalls.after(node_set(chosen), ending)[:1]
            for node in self._snapshot.nodes.among(shortfall.nodes)
        }

    def _what_cannot_move(self, nodes: list[Node]) -> dict[str, str]:
        """By node, one pod for each reason, since the node can go only once all of them are dealt with."""
        with self.simulation.as_today():
            causes = self._causes(nodes)
        if self.simulation.is_ahead:
            causes = {name: later | causes[name] for name, later in self._causes(nodes).items()}
        self.obstacles.update(reason.label for node in nodes for reason in causes[node.name])
        return {node.name: "; ".join(causes[node.name].values()) for node in nodes}

    def _causes(self, nodes: list[Node]) -> dict[str, dict[Reason, str]]:
        ended: defaultdict[str | None, list[Pod]] = defaultdict(list)
        for pod in self._snapshot.pods.values():
            if not pod.active and not pod.belongs_to_node:
                ended[pod.node].append(pod)
        return {node.name: self._causes_on(node, ended[node.name]) for node in nodes}

    def _causes_on(self, node: Node, ended: list[Pod]) -> dict[Reason, str]:
        """`ended` are its pods that have finished or are terminating."""
        causes: dict[Reason, str] = {}
        for pod in drainable_pods(node):
            for refusal in self._refusals(pod):
                causes.setdefault(refusal.reason, f"{pod} cannot move ({_with_cure(refusal)})")
        for pod in ended:
            if pod.terminating and is_stuck(pod, self._snapshot.now):
                causes.setdefault(Reason.STILL_TERMINATING, f"{pod} is stuck terminating, and would hold up a drain")
            for refusal in self._data_losses(pod):
                causes.setdefault(refusal.reason, f"{pod} has left data there ({refusal})")
        for pod in (pod for pod in node.pods.values() if pod.belongs_to_node and pod.active):
            if (mark := mark_on(pod, self._snapshot.now)) and not self._guards.overrides_marks(self._snapshot, pod):
                refusal = Refusal(Reason.MARKED, f"{mark}; allow_downtime lets it")
                causes.setdefault(refusal.reason, f"{pod} would end with the node ({refusal})")
        return causes

    def _refusals(self, pod: Pod) -> Iterator[Refusal]:
        """Those of the drain that no waiting cures, and ours, since the node will not come back."""
        if self._is_left_out(pod):
            yield Refusal(Reason.OUT_OF_SCOPE, "namespaces or exclude_namespaces leaves it out")
            return
        if not self._drain.disruption.will_finish(pod):
            yield from broken_rules(self._snapshot, self._rules, pod)
        refusal = self._drain.refusal(pod, Turn.LAST)
        if refusal and not refusal.passes and not self._drain.disruption.will_pass(pod, refusal):
            yield refusal
        yield from self._data_losses(pod)

    def _data_losses(self, pod: Pod) -> Iterator[Refusal]:
        if not ends_with_its_node(self._snapshot, pod):
            for place in data_on_its_node(self._snapshot, pod):
                yield Refusal(Reason.HOST_PATH, f"what it writes to {place} would go with the node")

    def _is_left_out(self, pod: Pod) -> bool:
        return pod.active and not self._scope.has_pod(pod) and not ends_with_its_node(self._snapshot, pod)

    def run(self, candidates: list[Node], prices: Mapping[str, float]) -> tuple[list[Node], list[Move]]:
        """Returns the nodes that can go and the moves that empty them. `prices` is by node."""
        simulation, nodes = self.simulation, self._snapshot.nodes
        if fault := self._survey_losses():
            self.why_needed = {node.name: fault for node in candidates} | self.why_needed
            return [], []
        search = PackingSearch(
            self._snapshot,
            simulation.scheduler,
            leaving=self._leaving,
            homes=simulation.scheduler.filters.open,
            replacement=simulation.admission.replacement,
            placements=_PLACEMENTS,
            worth=prices,
            ceiling=self._ceiling,
            spare=min(
                (list(failure_domains(simulation, x, self._scope).values()) for x in self._tolerate),
                key=len,
                default=[],
            ),
        )
        best, moves = search.rate(0), list[Move]()
        for packing in search.search():
            if packing[:3] <= best[:3] or self._moves_left <= 0:
                break
            checked, its_moves = self._trim(packing, search, best)
            if checked[:3] > best[:3]:
                best, moves = checked, its_moves
        removable, self._blocked = list(nodes.among(best.nodes)), search.misfits | self._blocked
        usual = "the other nodes have too little room to take its pods"
        usual += " within max_utilization" * (self._ceiling < 100) + " and survive a loss" * bool(self._tolerate)
        with self._snapshot.transaction():
            self.enact(removable, moves)
            for node in candidates:
                self.why_needed.setdefault(node.name, self._why_no_place(node, search.misfits.get(node.name)) or usual)
        return removable, moves

    def _why_no_place(self, node: Node, old: Pod | None) -> str | None:
        """In the smaller cluster, which may not be the one in which the search met this pod."""
        snapshot, scheduler = self._snapshot, self.simulation.scheduler
        if not (others := snapshot.nodes.all & ~node.bit) & scheduler.filters.open:
            return "no other node would be left that takes pods"
        if not old or old.uid not in snapshot.pods:
            return None
        new = self.simulation.admission.replacement(old)
        with snapshot.transaction():
            assume_cordoned(snapshot, [node.name] if old.spec.spread else [])
            snapshot.drop(old)
            if scheduler.feasible(new) & others:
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
        for label in self._tolerate:
            for loss in each_loss(self.simulation, label, self._scope):
                if loss.outcome.homeless:
                    fate = (
                        "find no place" if loss.outcome.unschedulable or loss.outcome.uncertain else "are not created"
                    )
                    return f"even with every node, some pods {fate} after the loss of {loss.name}"
                self._tied |= {self._snapshot.workload_ref(stuck.arrival.pod) for stuck in loss.outcome.stuck}
                self.fatal_today += [] if loss.outcome.survived else [loss.name]
                self._down |= {outage.workload for outage in loss.outcome.outages if not outage.recovers}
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
            plan, blockers = self._plan_drain(chosen)
            self._moves_left -= len(plan.moves) + len(blockers) + 1
            reasons = {str(pod.node): f"{pod} could not be drained ({refusal})" for pod, refusal in blockers}
            self._blocked |= {
                str(pod.node): pod for pod, refusal in blockers if refusal.reason is Reason.NO_DESTINATION
            }
            least = len(reasons) if blockers else packing.size // 20
            if not reasons and (reasons := self._needed_for_room(chosen, plan.moves)):
                # The scheduler fills nodes unevenly, so it takes a margin on all of them to keep the fullest down.
                least = (len(snapshot.nodes) - packing.size) // 8
            if not reasons and not (reasons := self._needed_to_survive(chosen, plan.moves)):
                return packing, plan.moves
            if self._moves_left <= 0:
                step = max(2 * step, least)
            packing = self._keep(packing, search, reasons, step)
        return to_beat, []

    def _plan_drain(self, chosen: list[Node]) -> DrainPlan:
        """It has to work today, and also once the missing replicas have taken their room."""
        rules = replace(self._rules, nodes=frozenset(node.name for node in chosen))
        plan, blockers = plan_drain(self._snapshot, rules, self._guards, self._profiles)
        if self.simulation.is_ahead and not blockers:
            with self.simulation.as_today():
                blockers = plan_drain(self._snapshot, rules, self._guards, self._profiles).blockers
        return DrainPlan(plan, blockers)

    def _keep(self, packing: Packing, search: PackingSearch, reasons: dict[str, str], number: int) -> Packing:
        """Takes the cheapest of the nodes that have a reason to stay out of the answer."""
        kept = sorted(reasons, key=lambda name: (search.worth.get(name, 1), -len(search.leaving[name])))[:number]
        self.why_needed |= {name: reasons[name] for name in kept}
        return search.rate(packing.nodes & ~node_set(self._snapshot.nodes[name] for name in kept))

    def _needed_for_room(self, chosen: list[Node], moves: list[Move]) -> dict[str, str]:
        """The drain knows neither max_utilization nor our namespaces, so its moves are held against them here."""
        names = {node.name for node in chosen}
        if stray := next((move.pod for move in moves if self._is_left_out(move.pod)), None):
            return dict.fromkeys(sorted(names), f"without it, {stray} would have to make way, and is out of scope")
        reasons = {}
        with self._snapshot.transaction():
            self.enact(chosen, moves)
            for move in moves:
                if move.new and (full := self._overfilled(move.new, self._snapshot.nodes[move.placement.node])):
                    reasons[str(move.pod.node)] = f"without it, {full}, and max_utilization is {self._ceiling}"
        # A pod that made way came from a node that stays.
        own = {name: why for name, why in reasons.items() if name in names}
        return own or {name: why for why in reasons.values() for name in sorted(names)}

    def _overfilled(self, new: Pod, node: Node) -> str | None:
        for name in (CPU, MEMORY):
            if new.spec.requests.get(name) and headroom(self._ceiling, name, node) < 0:
                share = percent(node.load(name), node.allocatable.get(name, 0))
                return f"{node.name} would have {share:.1f}% of its {name} requested"
        return None

    def held_by_spread(self, removable: list[Node]) -> set[Ref]:
        """The workloads of which a drain could not place a pod, although that would fit once its node was deleted."""
        snapshot, simulation, held = self._snapshot, self.simulation, set()
        stuck = (pod for name, pod in self._blocked.items() if snapshot.nodes[name] not in removable)
        for old in [pod for pod in stuck if any(rule.hard and not rule.honor_taints for rule in pod.spec.spread)]:
            new, nodes = simulation.admission.replacement(old), [*removable, snapshot.nodes[old.node]]
            with snapshot.transaction():
                assume_cordoned(snapshot, (node.name for node in nodes))
                snapshot.drop(old)
                faults = simulation.scheduler.faults(new, ~node_set(nodes))
                is_spread = any(fault.kind is FaultKind.SPREAD for fault, _ in faults)
                simulation.remove(nodes)
                if is_spread and simulation.scheduler.feasible(new):
                    held.add(snapshot.workload_ref(old))
        return held

    def _needed_to_survive(self, chosen: list[Node], moves: list[Move]) -> dict[str, str]:
        """The chosen nodes that would help with a loss that the smaller cluster does not survive, with the reason."""
        snapshot = self._snapshot
        for label in self._tolerate:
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
        for loss in each_loss(self.simulation, label, self._scope, first=self._fatal):
            pods = sum(len(node.pods) for node in snapshot.nodes.among(loss.nodes))
            self._moves_left -= pods * max(len(loss.outcome.counts), 1) // _PLACEMENTS_A_MOVE
            for stuck in loss.outcome.stuck:
                if not stuck.tied or snapshot.workload_ref(stuck.arrival.pod) not in self._tied:
                    self._fatal.add(loss.name)
                    return loss.name, f"{stuck.arrival.pod} would find no place", stuck.arrival.pod
            for outage in loss.outcome.outages:
                if not outage.recovers and outage.workload not in self._down:
                    self._fatal.add(loss.name)
                    return loss.name, f"{full_name(outage.workload)} would stay down", outage.workload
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
    if is_control_plane(node):
        return "it belongs to the control plane"
    if volumes:
        named = (f"{volume.name} (claim {'/'.join(volume.claim or ())})" for volume in volumes)
        return f"it holds the data of the local volume{'s' * (len(volumes) > 1)} {some(named)}"
    return "its scale-down is disabled" if node.scale_down_disabled else None
