"""The steps of the role maintenance that k8s_drain does not take. A pass keeps its state in the cluster."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..api.client import Api, Json
from ..cluster.node import BEFORE
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..errors import InputError
from ..live.cordon import cordon_patch, patch_node, read_nodes
from ..results.misspellings import check_nodes, select_node_names
from ..rules.groups import group_name
from ..sources.listing import check_cluster, cluster_uid
from ..wording import some
from .gate import Gate
from .lock import PassLock
from .node_state import DONE, MANAGER, Baseline, NodeState, annotations_patch
from .options import MaintenanceOptions
from .recovery import observe
from .waits import Waits, read_groups, refusal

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
        self._lock = PassLock(api, options.lock_namespace, options.holder)
        self._waits = Waits(api, options.guards, options.timeout, progress)

    def survey(self) -> Row:
        """Takes the lock, and puts the nodes that are yet to do into batches."""
        if expected := self._options.expect_cluster:
            check_cluster("expect_cluster", expected, cluster_uid(self._api, lambda text: None), self._api.server)
        self._names = self._choose(read_nodes(self._api)[0])
        if self._check_mode:
            return self._plan()
        self._lock.acquire()
        try:
            return self._plan()
        finally:
            if self._options.pid:
                self._lock.keep_while_running(self._options.pid)

    def cordon(self) -> Row:
        """Waits until the pods that will stay could go down, so that no node is drained in vain, and cordons."""
        if self._check_mode:
            obstacles = Gate(read_groups(self._api), self._guards, self._stays).obstacles(self._names)
            causes = [obstacle.detail for obstacle in obstacles]
            failure = {"failed": True, "msg": refusal(self._names, causes, "Nothing was changed.")}
            return {"changed": False} | (failure if causes else {})
        snapshot, nodes = self._read()
        uncordoned = {name: node.before for name, node in nodes.items() if not snapshot.nodes[name].cordoned}
        self._waits.until_replaced({name: before for name, before in uncordoned.items() if before})
        self._waits.until_spared(self._names, self._stays, "This batch was not drained.")
        self._lock.confirm()
        snapshot, nodes = self._read()
        patches = {}
        for name, node in nodes.items():
            if not snapshot.nodes[name].cordoned:
                # What an earlier attempt saw has come back, and is out of date by now.
                marks = node.keep_from_autoscalers() | {BEFORE: None}
                patches[name] = annotations_patch(marks) | cordon_patch(cordoned=True)
            elif marks := node.keep_from_autoscalers():
                patches[name] = annotations_patch(marks)
        return self._write(patches)

    def gate(self) -> Row:
        """Waits until all that is on the drained nodes can go down, and notes what has to come back."""
        snapshot = self._waits.until_safe(self._names)
        self._lock.confirm()
        seen = {
            name: observe(snapshot, name, self._guards.min_ready_seconds, node.before)
            for name, node in self._read()[1].items()
        }
        warnings = [
            f"The {group_name(ref)} was broken on {name} before your tasks, so it is not waited for."
            for name, before in seen.items()
            for ref in sorted(before.broken)
        ]
        patches = {name: annotations_patch({BEFORE: str(before)}) for name, before in seen.items()}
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
        theirs = [name for name, node in nodes.items() if snapshot.nodes[name].cordoned and not node.cordon_is_ours]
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
        return bool(self._options.drain_rules.why_left_out(pod)) or pod.is_daemon

    def _read(self) -> tuple[Snapshot, dict[str, NodeState]]:
        """Without the nodes that have been deleted meanwhile. A drain or a wait fails on those, and names them."""
        snapshot, metadata = read_nodes(self._api)
        return snapshot, {name: NodeState(metadata[name]) for name in self._names if name in metadata}

    def _write(self, patches: Mapping[str, Json]) -> Row:
        for name, patch in () if self._check_mode else patches.items():
            patch_node(self._api, name, patch, MANAGER)
        return {"changed": bool(patches)}
