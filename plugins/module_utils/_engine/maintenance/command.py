"""The steps of the role maintenance that k8s_drain does not take. A pass keeps its state in the cluster."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any
from warnings import warn

from ..api.client import Api, Json
from ..cluster.node import BEFORE
from ..cluster.pod import Pod, Ref
from ..cluster.snapshot import Snapshot
from ..errors import ClusterError, EvenkeelWarning, InputError
from ..live.cordon import cordon_patch, patch_node, read_nodes
from ..results.misspellings import check_nodes, check_workloads, known_workloads, select_node_names
from ..rules.groups import group_name
from ..sources.kinds import GROUP_KINDS
from ..sources.listing import check_cluster, cluster_uid
from ..wording import some
from .forecast import stays_in_any_drain
from .gate import Gate
from .lock import PassLock
from .node_state import DONE, EXPECTED, MANAGER, Baseline, NodeState, annotations_patch
from .options import MaintenanceOptions
from .recovery import count_members, observe, stopped
from .rehearsal import Rehearsal
from .report import refusal_of
from .waits import Waits, read_groups

Row = dict[str, Any]


def maintenance(
    api: Api, params: Mapping[str, Any], *, check_mode: bool, progress: Callable[[str], None] = lambda line: None
) -> Row:
    options = MaintenanceOptions.read(params)
    step: Callable[[], Row] = getattr(_Steps(api, options, check_mode, progress), options.step)
    return step()


class _Steps:
    """Each public method is one value of the option `step`. Check mode takes only `survey` and `cordon`."""

    def __init__(
        self, api: Api, options: MaintenanceOptions, check_mode: bool, progress: Callable[[str], None]
    ) -> None:
        self._api, self._options, self._check_mode, self._progress = api, options, check_mode, progress
        self._names, self._pass, self._guards = options.nodes, options.this_pass, options.guards
        self._lock = PassLock(api, options.run.lock_namespace, options.holder)
        self._waits = Waits(api, options.guards, options.node_timeout, progress)

    def survey(self) -> Row:
        """Takes the lock, and puts the nodes that are yet to do into batches."""
        if expected := self._options.run.expect_cluster:
            check_cluster("expect_cluster", expected, cluster_uid(self._api, lambda text: None), self._api.server)
        self._names = self._choose(read_nodes(self._api)[0])
        self._check_consent()
        if self._check_mode:
            return self._plan()
        self._lock.acquire()
        try:
            return self._plan()
        finally:
            if self._options.pid:
                self._lock.keep_while_running(self._options.pid)

    def cordon(self) -> Row:
        """Checks the drain, waits until the pods that will stay could go down, and only then cordons."""
        snapshot, nodes = self._read()
        uncordoned = {name: node.before for name, node in nodes.items() if not snapshot.nodes[name].cordoned}
        if not self._check_mode:
            self._waits.until_replaced({name: before for name, before in uncordoned.items() if before})
        rehearsal = Rehearsal(self._api, self._options)
        check_nodes(rehearsal.snapshot, "maintenance_node_name", self._names)
        found = rehearsal.forecast(self._names, _cordoned_by_others(snapshot, nodes))
        if found.blockers or found.consent or (self._check_mode and found.causes):
            raise ClusterError(refusal_of(found, self._guards.allow_downtime_for))
        if self._check_mode:
            return {"changed": True}
        self._waits.until_spared(self._names, found.stays, "This batch was not drained.")
        self._lock.confirm()
        snapshot, nodes, patches = read_groups(self._api), self._read()[1], {}
        for name, node in nodes.items():
            members, marks = count_members(snapshot, name, self._names), node.keep_from_autoscalers()
            if snapshot.nodes[name].cordoned:
                # An earlier attempt may have stopped pods already.
                marks[EXPECTED] = str(Baseline.of_groups(members | node.expected))
                patches[name] = annotations_patch(marks)
            else:
                # What an earlier attempt saw has come back, and is out of date by now.
                marks |= {EXPECTED: str(Baseline.of_groups(members)), BEFORE: None}
                patches[name] = annotations_patch(marks) | cordon_patch(cordoned=True)
        return self._write(patches) | {"allow_downtime_for": self._still_allowed(snapshot)}

    def gate(self) -> Row:
        """Waits until all that is on the drained nodes can go down, and notes what has to come back."""
        snapshot = self._waits.until_safe(self._names)
        self._lock.confirm()
        seen = {}
        for name, node in self._read()[1].items():
            had = {ref: members for ref, members in node.expected.items() if members > 1 or not self._has_left(ref)}
            gone = stopped(snapshot, had, self._names)
            seen[name] = observe(snapshot, name, self._guards.min_ready_seconds, node.before, gone)
        warnings = [
            f"The {group_name(ref)} was broken on {name} before your tasks, so it is not waited for."
            for name, before in seen.items()
            for ref in sorted(before.broken)
        ]
        patches = {name: annotations_patch({BEFORE: str(before), EXPECTED: None}) for name, before in seen.items()}
        return self._write(patches) | {"warnings": warnings, "before": {name: str(each) for name, each in seen.items()}}

    def finish(self) -> Row:
        """Waits until the nodes are back, takes off the role's own cordons and marks, and marks the nodes as done."""
        # Not from the nodes, since the API server may be away.
        before = {name: Baseline.read(self._options.before[name], name) for name in self._names}
        self._waits.until_back(before)
        self._lock.confirm()
        snapshot, nodes = self._read()
        self._write({name: cordon_patch(cordoned=False) for name, node in nodes.items() if node.cordon_is_ours})
        self._waits.until_replaced(before)
        done = {DONE: self._pass.mark(self._api.clock.now()), BEFORE: None}
        result = self._write({name: annotations_patch(n.release_to_autoscalers() | done) for name, n in nodes.items()})
        theirs = sorted(_cordoned_by_others(snapshot, nodes))
        return result | {"warnings": [f"{name} stays cordoned, since somebody else cordoned it." for name in theirs]}

    def conclude(self) -> Row:
        """Removes the marks of a pass without an id, and gives up the lock."""
        result = self._forget({} if self._pass.id else self._read()[1])
        self._lock.release()
        return result

    def _choose(self, snapshot: Snapshot) -> list[str]:
        names, selector = self._names, self._options.selector
        check_nodes(snapshot, "maintenance_node_name", names)
        if selector:
            chosen = select_node_names(snapshot, "maintenance_selector", selector)
            names = [name for name in names if name in chosen] if names else sorted(chosen)
            if not names:
                raise InputError(f"maintenance_selector: none of the play's hosts is among {some(sorted(chosen))}.")
        return names

    def _check_consent(self) -> None:
        """A pass that is resumed may itself have removed what an entry names."""
        if not (named := self._guards.allow_downtime_for):
            return
        nodes = self._read()[1]
        try:
            check_workloads(read_groups(self._api, (*GROUP_KINDS, "Namespace")), "allow_downtime_for", named)
        except InputError as error:
            if not (self._pass.finished(nodes, self._api.clock.now()) or any(n.is_begun for n in nodes.values())):
                raise
            warn(str(error), EvenkeelWarning, stacklevel=1)

    def _still_allowed(self, snapshot: Snapshot) -> list[str]:
        """For k8s_drain, to which an entry that matches nothing is an error."""
        named = self._guards.allow_downtime_for
        return sorted(named and named & known_workloads(snapshot))

    def _has_left(self, workload: Ref) -> bool:
        """Whether the drain has seen a pod of it to its end. An operator need not replace it as it was."""
        ended = (move for move in self._options.moves if move["outcome"] in ("moved", "removed"))
        return any((move["namespace"], move["workload"]) == (workload.namespace, str(workload)) for move in ended)

    def _plan(self) -> Row:
        nodes = self._read()[1]
        finished = self._pass.finished(nodes, self._api.clock.now())
        # The nodes at which an earlier run stopped come first, so that they do not stay cordoned beside others.
        todo = sorted((name for name in nodes if name not in finished), key=lambda name: not nodes[name].is_begun)
        batches = Gate(read_groups(self._api), self._guards, self._stays).batches(todo, self._options.batch_size)
        abandoned = {name: nodes[name] for name in todo if nodes[name].is_done_without_an_id and not self._pass.id}
        if abandoned:
            self._progress(
                f"An earlier pass finished {some(abandoned)}, but it had other tasks or stopped more than a day ago. "
                "So this one starts over."
            )
        plan = {"nodes": self._names, "todo": [name for batch in batches for name in batch], "batches": batches}
        return self._forget(abandoned) | plan

    def _forget(self, nodes: Mapping[str, NodeState]) -> Row:
        marked = [name for name, node in nodes.items() if node.is_done_without_an_id]
        return self._write(dict.fromkeys(marked, annotations_patch({DONE: None})))

    def _stays(self, pod: Pod) -> bool:
        return stays_in_any_drain(self._options.drain_rules, pod)

    def _read(self) -> tuple[Snapshot, dict[str, NodeState]]:
        """Without the nodes that have been deleted meanwhile. A drain or a wait fails on those, and names them."""
        snapshot, metadata = read_nodes(self._api)
        return snapshot, {name: NodeState(metadata[name]) for name in self._names if name in metadata}

    def _write(self, patches: Mapping[str, Json]) -> Row:
        for name, patch in () if self._check_mode else patches.items():
            patch_node(self._api, name, patch, MANAGER)
        return {"changed": bool(patches)}


def _cordoned_by_others(snapshot: Snapshot, nodes: Mapping[str, NodeState]) -> set[str]:
    return {name for name, node in nodes.items() if snapshot.nodes[name].cordoned and not node.cordon_is_ours}
