"""What every strategy is: it finds problems, proposes remedies, and can veto landings. It never evicts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import reduce
from operator import or_
from types import MappingProxyType
from typing import ClassVar, NamedTuple, Self

from ..cluster.node import Node
from ..cluster.nodeset import ANY, NodeSet, node_set
from ..cluster.pod import Pod
from ..cluster.scope import Scope
from ..cluster.selectors import Selector
from ..cluster.snapshot import Snapshot
from ..config.fields import Fields
from ..rules.reasons import Refusal
from ..scheduler.model import Scheduler
from .utilization import pools

Rank = tuple[float, ...]


@dataclass(slots=True, eq=False)
class StrategyContext:
    """What a strategy may know of the run."""

    snapshot: Snapshot
    scheduler: Scheduler
    selector: Selector  # all the node selectors that apply to it
    spare_cordoned: bool  # no pod is taken off a cordoned node
    pool_label: str | None
    usual_pools: bool  # without that label, the labels of the usual platforms make the pools
    # The order of eviction, lowest first: priority, then QoS, and last a single replica that would have downtime.
    standing: Callable[[Pod], Rank]
    # What about the pod itself keeps it in place, wherever it might go.
    refusal: Callable[[Pod], Refusal | None]
    # How many more pods of its workload an approved plan lets move. None where there is no such plan.
    approved: Callable[[Pod], int | None] = lambda pod: None
    peers: tuple[Strategy, ...] = ()  # those of its profile, as they were read
    exhausted_searches: int = 0  # the searches for a chain that have used up their steps
    # The planner fills in the rest, once it has all its strategies.
    replacement: Callable[[Pod], Pod] = field(init=False)  # as far as admission has been asked
    homes: Callable[[Pod], NodeSet] = field(init=False)  # the other open nodes, less those that a veto rules out

    def nodes(self) -> NodeSet:
        """The nodes that pods may be taken from."""

        def answer() -> NodeSet:
            nodes = self.snapshot.nodes
            usable = nodes.where(lambda n: n.ready and not n.virtual and not (self.spare_cordoned and n.cordoned))
            return usable & nodes.select(self.selector)

        return self.scheduler.filters.remember(self, answer)

    def left_out(self) -> NodeSet:
        """By a node selector. The pods on any other node are looked at, even if they cannot be taken."""
        return self.snapshot.nodes.all & ~self.snapshot.nodes.select(self.selector)

    def pool(self, node: Node) -> NodeSet:
        """The nodes of the same pool, which are all where there are no pools."""
        nodes, label = self.snapshot.nodes, self.pool_label
        if not (label or self.usual_pools):
            return nodes.all

        def answer() -> dict[str, NodeSet]:
            return {name: node_set(members) for name, members in pools(nodes, label, usual=True).items()}

        return self.scheduler.filters.remember(("pools", label), answer).get(node.pool(label), 0)


class Binds(Enum):
    """Which moves a veto stops."""

    ALL = "every move"
    BALANCE = "moves for balance; one that overrides the balance avoids these nodes if it can"
    NONE = "no move; each avoids these nodes if it can"


class Veto(NamedTuple):
    """Nodes where a landing would make new work for a strategy."""

    nodes: NodeSet
    binds: Binds
    why: str  # what a landing there would do


class Hop(NamedTuple):
    """The part that one pod has in a chain of moves."""

    nodes: NodeSet  # where it may land without taking room that the rest of the chain needs
    makes_room_for: Pod | None  # None for a pod that moves for its own sake


class Remedy(NamedTuple):
    """Pods whose moving would help. It is usually one."""

    pods: tuple[Pod, ...]
    rank: Rank = ()  # while a remedy has to wait, only another of equal rank may take its turn
    within: NodeSet = ANY  # narrows the destinations
    all_or_nothing: bool = False  # it starts only if all its pods can move, and the problem is gone afterwards
    awaited: Pod | None = None  # the pending pod that it makes room for
    hops: Mapping[str, Hop] = MappingProxyType({})  # for a chain, by the uid of each pod


class Destinations(NamedTuple):
    """Where a replacement would mend a problem."""

    nodes: NodeSet
    described: str = "would mend it"  # follows "no node" when there is none
    target: NodeSet = ANY  # the ones to try first
    avoided: NodeSet = 0  # it would have to move again from these, which is still better than a worse spread
    requires_target: bool = False  # the pod moves only if one of those could take it
    overrides_balance: bool = False  # the pod cannot do without this move, so it may upset the balance
    in_place: bool = False  # a new pod on the same node would do too
    even_if_full: bool = False  # with `require_destination: false`, it does not matter that they have no room


class RunLimit(NamedTuple):
    """The most pods that one strategy may move in a run, and the argument that says so."""

    pods: int
    argument: str


class Problem(ABC):
    """Something that a strategy finds wrong. It reads the snapshot whenever it is asked, since pods move meanwhile."""

    strategy: Strategy
    # What it concerns, where that is one node, one namespace or one pod.
    node: Node | None = None
    namespace: str | None = None
    pod: Pod | None = None
    # Problems have the same one where a pod is of use on the same nodes, whichever of them it moves for.
    family: object = None

    def __init__(self, strategy: Strategy, node: Node | None = None) -> None:
        self.strategy, self.node = strategy, node

    @abstractmethod
    def describe(self) -> str | None:
        """What is wrong, or None once it is mended."""

    @abstractmethod
    def remedies(self) -> Iterator[Remedy]:
        """What would help, the best first."""

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        """Where the new pod, in place of the old, would mend it."""
        return Destinations(self.strategy.allowed(old, new))

    def obstacle(self) -> str | None:
        """Why there is no remedy to propose."""
        return None

    def is_passing(self) -> bool:
        """Whether it will probably go away by itself."""
        return False

    def no_remedy(self) -> str:
        """Why it is left, where it has no obstacle and yet proposed nothing."""
        return "no pod that may be moved would help"


@dataclass(kw_only=True)
class Strategy(ABC):
    """One kind of drift to look for. Its init fields are its arguments, and the others its memory of one run."""

    name: ClassVar[str]
    balances: ClassVar[bool] = False  # a Balance strategy, as opposed to a Deschedule one

    scope: Scope = field(default_factory=Scope)
    node_limit: int | None = None  # evictions from one node
    run_limit: RunLimit | None = None
    dry_run: bool = False
    context: StrategyContext = field(init=False, repr=False, compare=False)

    @classmethod
    @abstractmethod
    def read(cls, args: Fields) -> Self: ...

    def bind(self, context: StrategyContext) -> Self:
        bound = replace(self)
        bound.context = context
        return bound

    def survey(self) -> None:
        """Take stock of the cluster. Each round of planning starts with this."""
        return

    @abstractmethod
    def problems(self) -> Iterable[Problem]:
        """The worst first."""

    def vetoes(self, old: Pod, new: Pod) -> Iterable[Veto]:
        """Where the new pod, in place of the old, would make work for this strategy."""
        return ()

    def allowed(self, old: Pod, new: Pod) -> NodeSet:
        """The nodes that none of its vetoes names."""
        return ~reduce(or_, (veto.nodes for veto in self.vetoes(old, new)), 0)

    def commit(self, remedy: Remedy) -> None:
        """The planner is about to start one of its remedies."""
        return

    def own_vetoes(self, old: Pod, new: Pod) -> Iterable[Veto]:
        """Where its own moves must not land, although that would mend the problem."""
        return ()

    def idle(self) -> str:
        """Why it finds no problem."""
        return "no pod is affected"

    @property
    def usage_source(self) -> str | None:
        """The key in `Snapshot.usage` that it cannot work without."""
        return None

    def wants_samples(self) -> bool:
        """Whether it must see more samples of real load before it can judge."""
        return False

    def tolerated_use(self) -> dict[str, float]:
        """The percentages of a node's resources that it regards as within target."""
        return {}

    def in_order(self, pods: Iterable[Pod]) -> list[Pod]:
        """Names break ties, so that a plan does not depend on the order in which pods were listed."""
        return sorted(pods, key=lambda pod: (self.context.standing(pod), pod.namespace, pod.name))

    def pods(self, nodes: NodeSet = ANY) -> list[Pod]:
        """The active pods that it is asked to look at."""
        among = self.context.snapshot.nodes.among(nodes & ~self.context.left_out())
        pods = [pod for node in among for pod in node.pods.values() if not pod.terminating]
        return pods if self.scope == Scope() else list(filter(self.scope.has_pod, pods))


class PodProblem(Problem):
    """Something is wrong with one pod, and it is that pod that has to go."""

    pod: Pod

    def __init__(self, strategy: Strategy, pod: Pod, diagnose: Callable[[Pod], str | None]) -> None:
        super().__init__(strategy, strategy.context.snapshot.nodes[pod.node] if pod.node else None)
        self.pod, self.namespace = pod, pod.namespace
        self._diagnose = diagnose

    def describe(self) -> str | None:
        pod = self.strategy.context.snapshot.pods.get(self.pod.uid)
        return self._diagnose(pod) if pod and not pod.terminating else None

    def remedies(self) -> Iterator[Remedy]:
        yield Remedy((self.pod,))

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        return Destinations(self.strategy.allowed(old, new), overrides_balance=True)
