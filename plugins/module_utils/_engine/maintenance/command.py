"""The steps of the role maintenance that k8s_drain does not take. A pass keeps its state in the cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any
from warnings import warn

from ..api.client import Api, Json
from ..cluster.node import BEFORE
from ..cluster.pod import Ref
from ..cluster.snapshot import Snapshot
from ..errors import ClusterError, EvenkeelWarning, InputError
from ..live.cordon import cordon_patch, patch_node, read_nodes
from ..results.misspellings import check_nodes, check_workloads, known_workloads, select_node_names
from ..rules.groups import group_name
from ..sources.listing import check_cluster, cluster_uid
from ..wording import some
from .forecast import Cause, stays_in_any_drain
from .gate import Gate
from .lock import PassLock
from .node_state import DONE, EXPECTED, MANAGER, Baseline, NodeState, forget_command, metadata_patch
from .options import MaintenanceOptions
from .record import node_record
from .recovery import count_members, down_since, missing_replacements, observe, stopped
from .rehearsal import Rehearsal
from .report import check_result, refusal_of
from .waits import Waits, read_groups

Row = dict[str, Any]

_NOT_BACK = "not back from an earlier attempt"


def maintenance(
    api: Api, params: Mapping[str, Any], *, check_mode: bool, progress: Callable[[str], None] = lambda line: None
) -> Row:
    options = MaintenanceOptions.read(params)
    step: Callable[[], Row] = getattr(_Steps(api, options, check_mode, progress), options.step)
    return step()


class _Steps:
    """Each public method is one value of the option `step`. Check mode takes only `survey`."""

    def __init__(
        self, api: Api, options: MaintenanceOptions, check_mode: bool, progress: Callable[[str], None]
    ) -> None:
        self._api, self._options, self._check_mode, self._progress = api, options, check_mode, progress
        self._names, self._pass, self._guards = options.nodes, options.this_pass, options.guards
        self._lock = PassLock(api, options.run.lock_namespace, options.holder)
        self._waits = Waits(api, options.guards, options.node_timeout, progress)

    def survey(self) -> Row:
        """Takes the lock, and puts the nodes that are yet to do into batches. Check mode checks them all."""
        if expected := self._options.run.expect_cluster:
            check_cluster("expect_cluster", expected, cluster_uid(self._api, lambda text: None), self._api.server)
        self._names = self._choose(read_nodes(self._api)[0])
        self._check_consent()
        if self._check_mode:
            plan = self._plan()
            return plan | self._check(plan["batches"])
        self._lock.acquire()
        try:
            return self._plan()
        finally:
            if self._options.pid:
                self._lock.keep_while_running(self._options.pid)

    def cordon(self) -> Row:
        """Checks the drain, waits until the pods that will stay could go down, and only then cordons."""
        began, meanwhile = self._api.clock.now(), "This batch was not drained."
        snapshot, nodes = self._read()
        self._waits.until_replaced(_uncordoned_but_not_done(snapshot, nodes))
        # Nodes whose tasks have begun may be the very cause of an alert.
        if not all(snapshot.nodes[name].in_maintenance for name in nodes):
            self._waits.until_quiet(self._options.alerts, meanwhile)
        rehearsal = Rehearsal(self._api, self._options)
        check_nodes(rehearsal.snapshot, "maintenance_node_name", self._names)
        found = rehearsal.forecast(self._names, _cordoned_by_others(snapshot, nodes))
        if found.is_hopeless:
            raise ClusterError(refusal_of(found, self._guards.allow_downtime_for))
        self._waits.until_spared(self._names, found.stays, meanwhile)
        self._lock.confirm()
        snapshot = read_groups(self._api)
        result = self._write({name: self._cordon_patch(snapshot, name, node) for name, node in self._read()[1].items()})
        delay = self._wait_for_load_balancers("let go of")
        awaited = [move.pod for move in found.moves if move.waits_for]
        waits = {name: [str(pod) for pod in awaited if pod.node == name] for name in self._names}
        notes = {"began": began, "waits": waits, "waited": self._waits.waited + delay}
        return result | self.consent() | {"notes": notes}

    def consent(self) -> Row:
        """Tells which entries of allow_downtime_for still match. To k8s_drain, any other is an error."""
        named = self._guards.allow_downtime_for
        return {"allow_downtime_for": sorted(named and named & known_workloads(read_groups(self._api)))}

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
        patches = {name: metadata_patch({BEFORE: str(before), EXPECTED: None}) for name, before in seen.items()}
        gate, now = Gate(snapshot, self._guards, lambda pod: True), self._api.clock.now()
        down = {name: dict.fromkeys(sorted(gate.going_down([name])), now) for name in seen}
        notes = {
            **self._options.notes,
            "down": {name: down[name] | self._left_down(snapshot, before) for name, before in seen.items()},
            "gated": now,
            "waited": self._options.notes.get("waited", 0) + self._waits.waited,
        }
        before = {name: str(each) for name, each in seen.items()}
        return self._write(patches) | {"warnings": warnings, "before": before, "notes": notes}

    def finish(self) -> Row:
        """Waits until the nodes are back, takes off the role's own cordons and marks, and marks the nodes as done."""
        # Not from the nodes, since the API server may be away.
        before = {name: Baseline.read(self._options.before[name], name) for name in self._names}
        self._waits.until_back(before)
        self._lock.confirm()
        snapshot, nodes = self._read()
        self._write({name: cordon_patch(cordoned=False) for name, node in nodes.items() if node.cordon_is_ours})
        labels = {name: node.rejoin_load_balancers() for name, node in nodes.items()}
        self._write({name: metadata_patch({}, ours) for name, ours in labels.items() if ours})
        self._waits.until_replaced(before)
        back = self._api.clock.now()
        # The next batch may hold the only other nodes that the load balancers have.
        delay = self._wait_for_load_balancers("take back") if self._options.queue else 0
        done = {DONE: self._pass.mark(self._api.clock.now()), BEFORE: None}
        result = self._write({name: metadata_patch(n.release_to_autoscalers() | done) for name, n in nodes.items()})
        theirs = sorted(_cordoned_by_others(snapshot, nodes))
        moves, notes, now = self._options.moves, self._options.notes, self._api.clock.now()
        return result | {
            "records": [node_record(name, moves, notes, self._waits.waited + delay, back, now) for name in self._names],
            "queue": self._requeue(),
            "warnings": [f"{name} stays cordoned, since somebody else cordoned it." for name in theirs],
        }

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
            check_workloads(read_groups(self._api), "allow_downtime_for", named)
        except InputError as error:
            if not (self._pass.finished(nodes, self._api.clock.now()) or any(n.is_begun for n in nodes.values())):
                raise
            warn(str(error), EvenkeelWarning, stacklevel=1)

    def _cordon_patch(self, snapshot: Snapshot, name: str, node: NodeState) -> Json:
        members, marks = count_members(snapshot, name, self._names), node.keep_from_autoscalers()
        labels = node.leave_load_balancers() if self._options.load_balancer_delay else {}
        if snapshot.nodes[name].cordoned:
            # An earlier attempt may have stopped pods already.
            return metadata_patch(marks | {EXPECTED: str(Baseline.of_groups(members | node.expected))}, labels)
        # What an earlier attempt saw has come back, and is out of date by now.
        marks |= {EXPECTED: str(Baseline.of_groups(members)), BEFORE: None}
        return metadata_patch(marks, labels) | cordon_patch(cordoned=True)

    def _wait_for_load_balancers(self, to: str) -> int:
        """Returns the seconds."""
        if delay := self._options.load_balancer_delay:
            self._progress(f"Waiting {delay}s for the load balancers to {to} {some(self._names)}.")
            self._api.clock.sleep(delay)
        return delay

    def _left_down(self, snapshot: Snapshot, before: Baseline) -> dict[str, float]:
        """By an earlier attempt. Of the pods that this drain has stopped, its moves tell whether that is downtime."""
        moved = {f"{move['namespace']}/{move['workload']}" for move in self._options.moves}
        return {name: since for name, since in down_since(snapshot, before).items() if name not in moved}

    def _has_left(self, workload: Ref) -> bool:
        """Whether the drain has seen a pod of it to its end. An operator need not replace it as it was."""
        ended = (move for move in self._options.moves if move["outcome"] in ("moved", "removed"))
        return any((move["namespace"], move["workload"]) == (workload.namespace, str(workload)) for move in ended)

    def _plan(self) -> Row:
        snapshot, nodes = read_groups(self._api), self._read()[1]
        finished = self._pass.finished(nodes, self._api.clock.now())
        todo = [name for name in nodes if name not in finished]
        begun = [name for name in todo if nodes[name].is_begun]
        size = self._options.batch_size
        stopping = Rehearsal(self._api, self._options).without_another_place(todo) if size > 1 else set()
        batches = self._gate(snapshot, stopping).queue(todo, begun, size)
        abandoned = {name: nodes[name] for name in todo if nodes[name].is_done_without_an_id and not self._pass.id}
        if abandoned:
            self._progress(
                f"An earlier pass finished {some(abandoned)}, but it had other tasks or stopped more than a day ago. "
                "So this one starts over."
            )
        return self._forget(abandoned) | {
            "nodes": self._names,
            "finished": sorted(finished),
            "batches": batches,
            "cordoned": [name for name, node in nodes.items() if node.cordon_is_ours],
            "under_way": [name for name in begun if snapshot.nodes[name].in_maintenance],
        }

    def _check(self, batches: list[list[str]]) -> Row:
        rehearsal, (snapshot, nodes) = Rehearsal(self._api, self._options), self._read()
        theirs, not_done = _cordoned_by_others(snapshot, nodes), _uncordoned_but_not_done(snapshot, nodes)
        forecasts = []
        for batch in batches:
            found = rehearsal.forecast(batch, theirs)
            missing = [
                Cause(_NOT_BACK, f"Mend it. {forget_command(name)}", detail)
                for name in batch
                if name in not_done
                for detail in missing_replacements(
                    rehearsal.snapshot, name, not_done[name], self._guards.min_ready_seconds
                )
            ]
            forecasts.append(replace(found, blockers=missing + found.blockers))
        rehearsal.foresee_rights(forecasts)
        result = check_result(forecasts, self._options.alerts.causes(), self._guards.allow_downtime_for)
        return result | {"warnings": rehearsal.warnings}

    def _requeue(self) -> list[list[str]]:
        """Jobs start and end, and windows open and close, while a pass is at work."""
        if len(queue := self._options.queue) < 2:
            return queue
        gate, nodes = self._gate(read_groups(self._api)), read_nodes(self._api)[1]

        def turn(batch: list[str]) -> tuple[bool, bool]:
            is_begun = any(NodeState(nodes[name]).is_begun for name in batch if name in nodes)
            return not is_begun, any(map(gate.has_to_wait, batch))

        return sorted(queue, key=turn)

    def _forget(self, nodes: Mapping[str, NodeState]) -> Row:
        marked = [name for name, node in nodes.items() if node.is_done_without_an_id]
        return self._write(dict.fromkeys(marked, metadata_patch({DONE: None})))

    def _gate(self, snapshot: Snapshot, stopping: Collection[str] = ()) -> Gate:
        """`stopping` holds the uids of further pods that go down with their nodes."""
        rules = self._options.drain_rules
        return Gate(snapshot, self._guards, lambda pod: pod.uid in stopping or stays_in_any_drain(rules, pod))

    def _read(self) -> tuple[Snapshot, dict[str, NodeState]]:
        """Without the nodes that have been deleted meanwhile. A drain or a wait fails on those, and names them."""
        snapshot, metadata = read_nodes(self._api)
        return snapshot, {name: NodeState(metadata[name]) for name in self._names if name in metadata}

    def _write(self, patches: Mapping[str, Json]) -> Row:
        for name, patch in () if self._check_mode else patches.items():
            patch_node(self._api, name, patch, MANAGER)
        return {"changed": bool(patches)}


def _uncordoned_but_not_done(snapshot: Snapshot, nodes: Mapping[str, NodeState]) -> dict[str, Baseline]:
    """Each with what has to come back before a pass may go on."""
    uncordoned = {name: node.before for name, node in nodes.items() if not snapshot.nodes[name].cordoned}
    return {name: before for name, before in uncordoned.items() if before}


def _cordoned_by_others(snapshot: Snapshot, nodes: Mapping[str, NodeState]) -> set[str]:
    return {name for name, node in nodes.items() if snapshot.nodes[name].cordoned and not node.cordon_is_ours}
