"""What an approved plan allows. People edit plans by hand, so what cannot be read as it was meant is refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple, get_args

from ..cluster.pod import Ref
from ..config.fields import Fields, resembles
from ..errors import InputError
from .moves import DEFAULT_METHOD
from .plan import Outcome

# The methods that a rebalancing uses, and so the only ones that a plan can approve.
_METHODS = (DEFAULT_METHOD, "surge", "hand_over")
# The keys of a move that only tell the reader something.
_REMARKS = (
    *("pod", "strategy", "reason", "from_node", "to_node", "wave"),
    *("landed_on", "replacement", "evicted_at", "finished_at", "note", "retries"),
)


class ApprovedMove(NamedTuple):
    """The permission for one pod of a workload to move."""

    namespace: str
    workload: str  # Kind/name
    method: str
    downtime: bool | None  # None leaves it to allow_downtime


class Approval:
    """The bounds that a plan sets on a later run."""

    def __init__(self, moves: Iterable[ApprovedMove], cluster: str | None, cut: int) -> None:
        self.moves = list(moves)
        self.cluster = cluster  # the uid of kube-system
        self.cut = cut  # how many more moves max_rows has cut from the plan
        self._pods = Counter(move[:2] for move in self.moves)
        self._methods = {move[:3] for move in self.moves}
        denied = {move[:2] for move in self.moves if move.downtime is False}
        self._downtime = {move[:2] for move in self.moves if move.downtime or move[:2] not in denied}

    def pods_of(self, workload: Ref) -> int:
        return self._pods[workload.namespace, str(workload)]

    def names(self, method: str, workload: Ref) -> bool:
        return (workload.namespace, str(workload), method) in self._methods

    def allows_downtime(self, workload: Ref) -> bool:
        return (workload.namespace, str(workload)) in self._downtime

    @property
    def methods(self) -> set[str]:
        return {move.method for move in self.moves}


def read_approval(raw: Mapping[str, object], origin: str) -> Approval:
    """From a saved plan, or from a dry run's result, to which Ansible adds keys of its own."""
    try:
        plan = Fields(raw, "")
        for key in plan.raw:
            if resembles(key, ("downtime", "allow_downtime", "method"), closely=True):
                plan.fail(key, "does not belong here; each move has its own downtime and method")
            if "cluster" not in plan.raw and resembles(key, ["cluster"]):
                plan.fail(key, "unknown key; did you mean cluster?")
            if "planned_at" in plan.raw and key != "cluster" and isinstance(plan.raw[key], int):
                plan.fail(key, "has no effect in a saved plan; to withhold a move, delete its entry")
        # Deleting the last entry of a list leaves null.
        if "moves" not in plan.raw:
            raise InputError("it has no moves, so it is not the plan of a dry run")
        moves = filter(None, map(_read_move, plan.sections("moves")))
        return Approval(moves, plan.text("cluster") or None, plan.section("truncated").integer("moves") or 0)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _read_move(move: Fields) -> ApprovedMove | None:
    """None for a move that a real run has made or given up."""
    namespace, workload = move.text("namespace"), move.text("workload")
    if not (namespace and workload):
        move.missing("workload" if namespace else "namespace")
    move.path += f" ({namespace}/{workload})"
    method, outcome = move.text("method", _METHODS), move.text("outcome", get_args(Outcome))
    described = [key for key in _REMARKS if move.has(key)]
    # A dry run writes downtime wherever it describes a move. If that was emptied or deleted, it grants nothing.
    downtime = move.flag("downtime")
    move.close()
    if outcome not in ("", "planned"):
        return None
    return ApprovedMove(
        namespace, workload, method or DEFAULT_METHOD, downtime if described or "downtime" in move.raw else None
    )
