"""The search for chains of moves: which other pods must make way, and where to, so that a pod fits."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import nsmallest
from itertools import accumulate
from typing import NamedTuple

from ..cluster.node import Node
from ..cluster.nodeset import ANY, NodeSet, node_set
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY, Resources, total
from ..rules.reasons import Refusal
from ..scheduler.placer import Placer
from ..wording import some
from .base import Hop, Rank, Remedy, StrategyContext

LONGEST_CHAIN = 10  # in pods that make way
# The bounds of one search. A step tries one pod on the cluster as it would then be.
_STEPS = 6_000
_FEWEST_STEPS = 300  # each search that uses up its steps halves those of the later ones, down to this
_STEPS_PER_NODE = 300  # for chains of one length that end on one node
_STEPS_PER_PACKING = 1_000  # for packings with one number of pods that make way
_STEPS_TO_COMPARE = 60  # among chains that can differ only in the size of their pods
_CHAINS = 20  # of one length
_CHOICES = 6  # the nodes that one pod tries
_MOST_PACKED = 150  # pods


class Link(NamedTuple):
    """One pod of a chain, with its destination."""

    pod: Pod
    node: Node
    makes_room_for: Pod | None


class _Task(NamedTuple):
    """A pod that has yet to land."""

    pod: Pod
    makes_room_for: Pod | None = None
    node: Node | None = None  # the one that is being cleared for it
    way: tuple[Pod, ...] | None = None  # the pods there that may still be asked to leave


def as_remedy(chain: Sequence[Link]) -> Remedy:
    """Each pod may land on its own node, or on one that the rest of the chain does not count on."""
    hops: dict[str, Hop] = {}
    needed: NodeSet = 0
    for pod, node, makes_room_for in reversed(chain):
        if pod.node:
            hops[pod.uid] = Hop(node.bit | ~needed, makes_room_for)
        needed |= node.bit
    pods, last = tuple(link.pod for link in chain if link.pod.node), chain[-1].pod
    return Remedy(pods, (len(pods),), all_or_nothing=True, awaited=None if last.node else last, hops=hops)


class ChainSearch:
    """One search, depth first on the scheduler's model, with the shortest chains tried first.

    A pod lands only on room that is free by then, so no replacement has to wait. `refusal` says why a pod may not be
    moved for the sake of another, and is by default the context's.
    """

    def __init__(
        self,
        context: StrategyContext,
        longest: int = LONGEST_CHAIN,
        refusal: Callable[[Pod], Refusal | str | None] | None = None,
    ) -> None:
        self._cut_short = False  # whether a bound kept it from trying everything
        self._context, self._snapshot, self._scheduler = context, context.snapshot, context.scheduler
        self._placer = Placer(context.snapshot, context.scheduler)
        self._refusal = refusal or context.refusal
        self._longest = longest
        self._homes: dict[str, NodeSet] = {}
        self._willing: dict[str, bool] = {}
        self._fewest_leaving: dict[str, int] = {}  # by node, for the pod that the chains end with
        self._taken: set[str] = set()  # the uids of the pods that are part of the chain
        self._chain: list[Link] = []  # the last link first
        self._steps_left, self._give_up_at = max(_STEPS >> context.exhausted_searches, _FEWEST_STEPS), 0
        self._wants_longer = False
        self._tightest_first = False

    def chains(self, pod: Pod, among: NodeSet = ANY, lowest: Rank | None = None) -> Iterator[list[Link]]:
        """Chains that end with this pod on one of these nodes: the shortest first, and then the least important.

        `lowest` is the lowest standing of any pod. A chain of such pods alone is given out without a long comparison.
        """
        self._homes[pod.uid] = self._homes_of(pod) & among
        nodes: list[Node] = []
        self._fewest_leaving = {}
        for spare in self._lengths([pod]):
            if not nodes:
                with self._snapshot.after_terminations():
                    nodes = self._to_clear(pod, self._homes[pod.uid], len(self._snapshot.nodes))
            untried, wanted = iter(nodes), _CHAINS
            while wanted and (found := self._next_chains(pod, untried, spare, wanted, lowest)):
                wanted -= len(found)
                yield from sorted(found, key=self._cost)

    def _next_chains(
        self, pod: Pod, untried: Iterator[Node], spare: int, wanted: int, lowest: Rank | None
    ) -> list[list[Link]]:
        """Those in which exactly `spare` pods make way, with at most one for each node."""
        found: list[list[Link]] = []
        new, enough_at = self._arriving(pod), self._steps_left - _STEPS_TO_COMPARE
        with self._snapshot.after_terminations():
            for node in untried:
                if self._steps_left <= 0:
                    break
                if node.name not in self._fewest_leaving:
                    self._fewest_leaving[node.name] = _fewest_to_leave(new, node)
                # Such a node could only show that a longer chain is worth trying.
                if self._fewest_leaving[node.name] > spare and self._wants_longer:
                    continue
                chain = self._attempt([_Task(pod, node=node)], spare, _STEPS_PER_NODE)
                if len(chain) == spare + 1:
                    found.append(chain)
                    is_lowest = self._cost(chain)[0] == [lowest] * spare
                    if len(found) == wanted or (is_lowest and self._steps_left <= enough_at):
                        break
        return found

    def pack(self, pods: Sequence[Pod]) -> list[Link]:
        """A place for every one of these pods, with the fewest others making way. Empty if none was found."""
        self._tightest_first = True
        self._cut_short = len(pods) > _MOST_PACKED
        for spare in () if self._cut_short else self._lengths(pods):
            with self._snapshot.after_terminations():
                if chain := self._attempt([_Task(pod) for pod in pods], spare, _STEPS_PER_PACKING):
                    return chain
        return []

    def fit_unaided(self, pods: Sequence[Pod]) -> bool:
        """Whether all these pods find room if each, in this order, lands where the scheduler likes it best."""
        with self._snapshot.after_terminations():
            for pod in pods:
                if not (feasible := self._feasible(pod)):
                    return False
                self._book(pod, self._placer.best(self._arriving(pod), feasible))
        return True

    def why_none(self, pod: Pod, among: NodeSet) -> str | None:
        """After `chains` has found none: the protections or the bound that is in the way, if anything is."""
        if not all(self._willing.values()):
            chain = next(ChainSearch(self._context, self._longest, lambda pod: None).chains(pod, among), [])
            if kept := [f"{link.pod} ({why})" for link in chain[:-1] if (why := self._refusal(link.pod))]:
                return f"it would fit on {chain[-1].node.name} if these pods could make way: {some(kept)}"
        if self._cut_short:
            return (
                "the search for pods that could make way stopped at its bound, without a chain of "
                f"{self._longest} moves or fewer"
            )
        return None

    def _lengths(self, pods: Sequence[Pod]) -> Iterator[int]:
        """The numbers of pods that may make way, for as long as one more could make a difference."""
        if not self._has_room_in_all(pods) or any(self._is_shut_out(pod, pods) for pod in pods):
            return
        for spare in range(self._longest + 1):
            self._wants_longer = False
            yield spare
            if not self._wants_longer or (spare == 1 and not self._can_begin(pods)):
                return
            if self._steps_left <= 0:
                self._context.exhausted_searches += 1
                break
        self._cut_short = True

    def _has_room_in_all(self, pods: Sequence[Pod]) -> bool:
        nodes, usable = self._snapshot.nodes, self._scheduler.filters.open
        needs = total(self._arriving(pod).spec.requests for pod in pods if not nodes[pod.node].bit & usable)
        return all(free_in_all(nodes.among(usable), name, amount) >= amount for name, amount in needs.items())

    def _is_shut_out(self, pod: Pod, among: Sequence[Pod]) -> bool:
        """Whether it and its twins among these pods each need a node without a twin, and there are too few such."""
        if not pod.owner or not (pod.spec.ports or pod.spec.anti_affinity):
            return False
        new, nodes = self._arriving(pod), self._snapshot.nodes
        twins = (other for other in self._snapshot.siblings(pod.owner.ref) if other.active and _are_twins(other, pod))
        taken = node_set(nodes[other.node] for other in twins if other.node and self._clash(new, other))
        homes = self._homes_of(pod) & self._scheduler.within_reach(new)
        keys = [term.topology_key for term in new.spec.anti_affinity]
        # Anti-affinity does not apply on a node that lacks its label.
        if not taken or any(homes & ~self._scheduler.filters.labelled(key) for key in keys):
            return False
        return (homes & ~taken).bit_count() < sum(_are_twins(other, pod) for other in among)

    def _can_begin(self, pods: Sequence[Pod]) -> bool:
        """Every chain begins with a pod that fits somewhere as things are."""
        with self._snapshot.after_terminations():
            nodes = self._snapshot.nodes.among(self._scheduler.filters.open)
            others = [pod for node in nodes for pod in node.pods.values()]
            return any(map(self._feasible, pods)) or any(map(self._feasible, filter(self._is_willing, others)))

    def _attempt(self, tasks: list[_Task], spare: int, steps: int) -> list[Link]:
        self._chain, self._taken = [], {task.pod.uid for task in tasks}
        self._give_up_at = max(self._steps_left - steps, 0)
        self._solve(tasks, spare)
        return self._chain[::-1]

    def _solve(self, tasks: list[_Task], spare: int) -> bool:
        """Whether these pods can land in this order, with no more than `spare` others making way."""
        if not tasks:
            return True
        if self._steps_left <= self._give_up_at:
            self._cut_short = self._wants_longer = True
            return False
        self._steps_left -= 1
        task, *rest = tasks
        if task.node:
            fits = self._feasible(task.pod, task.node.bit)
            return self._land(task, task.node, rest, spare) if fits else self._clear(task, task.node, rest, spare)
        feasible = self._feasible(task.pod)
        if any(self._land(task, node, rest, spare) for node in self._landings(task.pod, feasible)):
            return True
        self._wants_longer |= not spare
        full = self._to_clear(task.pod, self._homes_of(task.pod) & ~feasible, _CHOICES) if spare else []
        return any(self._clear(task._replace(node=node), node, rest, spare) for node in full)

    def _land(self, task: _Task, node: Node, rest: list[_Task], spare: int) -> bool:
        with self._snapshot.transaction():
            self._book(task.pod, node)
            solved = self._solve(rest, spare)
        if solved:
            self._chain.append(Link(task.pod, node, task.makes_room_for))
        return solved

    def _clear(self, task: _Task, node: Node, rest: list[_Task], spare: int) -> bool:
        for other, way in self._next_to_leave(task, node, spare):
            self._taken.add(other.uid)
            if self._solve([_Task(other, task.pod), task._replace(way=way), *rest], spare - 1):
                return True
            self._taken.remove(other.uid)
        return False

    def _next_to_leave(self, task: _Task, node: Node, spare: int) -> Iterator[tuple[Pod, tuple[Pod, ...] | None]]:
        """Each pod that could make way next, with those that may follow it. That way no set is tried twice."""
        new = self._arriving(task.pod)
        can_clash = new.spec.ports or new.spec.anti_affinity
        suspects = [other for other in node.pods.values() if can_clash or other.spec.anti_affinity]
        if clashing := [other for other in suspects if self._clash(new, other)]:
            # Wherever its twin could go to make way, the pod could go itself.
            if all(self._is_free(other) and not _are_twins(other, task.pod) for other in clashing):
                self._wants_longer |= len(clashing) > spare
                if len(clashing) <= spare:
                    yield clashing[0], task.way
            return
        if self._wants_longer and _fewest_to_leave(new, node) > spare:
            return
        short = _lacking(new, node)
        residents = sorted(node.pods.values(), key=self._eviction_order) if task.way is None else task.way
        way = tuple(p for p in residents if not short.keys().isdisjoint(p.spec.requests) and self._is_free(p))
        sizes = {name: [other.spec.requests.get(name, 0) for other in way] for name in short}
        if not short or not _could_cover(short, sizes, 0, len(way)):
            return
        self._wants_longer |= len(way) > spare
        for index, other in enumerate(way):
            if not _could_cover(short, sizes, index, spare):
                return
            left = {name: amount - other.spec.requests.get(name, 0) for name, amount in short.items()}
            is_twin = index and _are_twins(other, way[index - 1])
            if not is_twin and _could_cover(left, sizes, index + 1, spare - 1):
                yield other, way[index + 1 :]

    def _landings(self, pod: Pod, feasible: NodeSet) -> Iterator[Node]:
        """The scheduler's favourite needs no steering, and the tightest fit leaves the most room for others."""
        if feasible and not self._tightest_first:
            favourite = self._placer.best(self._arriving(pod), feasible)
            feasible &= ~favourite.bit
            yield favourite
        yield from self._fewest(feasible, _CHOICES, _free_share)

    def _to_clear(self, pod: Pod, among: NodeSet, most: int) -> list[Node]:
        """The nodes that lack the least for it."""
        new = self._arriving(pod)

        def lack(node: Node) -> float:
            return sum(amount / new.spec.requests[name] for name, amount in _lacking(new, node).items())

        return self._fewest(among & self._scheduler.within_reach(new), most, lack)

    def _fewest(self, among: NodeSet, most: int, measure: Callable[[Node], float]) -> list[Node]:
        nodes = list(self._snapshot.nodes.among(among))
        self._steps_left -= len(nodes) // 50  # measuring that many takes as long as a step
        self._cut_short |= len(nodes) > most
        return nsmallest(most, nodes, key=measure)

    def _feasible(self, pod: Pod, among: NodeSet = ANY) -> NodeSet:
        new = self._arriving(pod)
        # Its own node is no home, so the room can be judged before it has left.
        if not (homes := self._scheduler.with_room(new.spec, self._homes_of(pod) & among)):
            return 0
        with self._snapshot.transaction():
            self._snapshot.drop(pod)
            return homes & self._scheduler.feasible(new)

    def _book(self, pod: Pod, node: Node) -> None:
        new = self._arriving(pod)
        self._taken.add(new.uid)
        self._snapshot.drop(pod)
        self._placer.book(new, node)

    def _arriving(self, pod: Pod) -> Pod:
        return self._context.replacement(pod) if pod.node else pod

    def _homes_of(self, pod: Pod) -> NodeSet:
        if pod.uid not in self._homes:
            self._homes[pod.uid] = self._context.homes(pod) if pod.node else self._scheduler.filters.open
        return self._homes[pod.uid]

    def _is_free(self, pod: Pod) -> bool:
        return pod.uid not in self._taken and self._is_willing(pod)

    def _is_willing(self, pod: Pod) -> bool:
        if pod.uid not in self._willing:
            if not pod.owner or pod.belongs_to_node:
                return False
            self._willing[pod.uid] = not self._refusal(pod)
        return self._willing[pod.uid]

    def _clash(self, new: Pod, other: Pod) -> bool:
        matches = self._snapshot.term_matches
        return (
            any(port.clashes(held) for port in new.spec.ports for held in other.spec.ports)
            or any(matches(term, other) for term in new.spec.anti_affinity)
            or any(matches(term, new) for term in other.spec.anti_affinity)
        )

    def _eviction_order(self, pod: Pod) -> tuple[Rank, int, str]:
        return self._context.standing(pod), pod.spec.scored[CPU], str(pod)

    def _cost(self, chain: list[Link]) -> tuple[list[Rank], int]:
        pods = [link.pod for link in chain[:-1]]
        return sorted(map(self._context.standing, pods), reverse=True), sum(pod.spec.scored[CPU] for pod in pods)


def _are_twins(pod: Pod, other: Pod) -> bool:
    return pod.spec is other.spec and pod.owner == other.owner


def _lacking(new: Pod, node: Node) -> Resources:
    needs = new.spec.requests.items()
    return {name: gap for name, n in needs if (gap := n - node.allocatable.get(name, 0) + node.load(name)) > 0}


def _fewest_to_leave(new: Pod, node: Node) -> int:
    """How many pods would have to make way if the largest ones could."""
    fewest = 0
    for name, amount in _lacking(new, node).items():
        sizes = sorted([pod.spec.requests.get(name, 0) for pod in node.pods.values()], reverse=True)
        fewest = max(fewest, bisect_left(list(accumulate(sizes)), amount) + 1)
    return fewest


def _could_cover(short: Resources, sizes: dict[str, list[int]], start: int, count: int) -> bool:
    """Whether so many of the pods from `start` on could free what is short. `sizes` has their requests."""
    return all(sum(sorted(sizes[name][start:], reverse=True)[:count]) >= amount for name, amount in short.items())


def free_in_all(nodes: Iterable[Node], resource: str, enough: int) -> int:
    """What these nodes have free together. It stops adding once that is enough."""
    free = 0
    for node in nodes:
        free += max(node.allocatable.get(resource, 0) - node.load(resource), 0)
        if free >= enough:
            break
    return free


def _free_share(node: Node) -> float:
    return sum(1 - node.load(name) / (node.allocatable.get(name) or 1) for name in (CPU, MEMORY))
