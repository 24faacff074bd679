"""One reading of a live cluster, on which the drains of any number of batches are checked as k8s_drain checks one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..api.client import Api
from ..drain.plan import drain_policy
from ..errors import ClusterError
from ..live.cordon import NODES
from ..live.lease import PAUSED
from ..live.rights import Right, rights_to_evict
from ..planning.planner import Planner
from ..run.run import Run
from .forecast import Cause, Forecast, forecast, without_another_place
from .options import MaintenanceOptions

_NO_RETURN = "cordoned by somebody else", "Uncordon the node. A pass takes off only its own cordons."


class Rehearsal:
    """It writes nothing, and asks admission only by dry runs."""

    def __init__(self, api: Api, options: MaintenanceOptions) -> None:
        self._options = options
        # Whether an entry matches is the pass's question, since its own drains remove pods and let Jobs end.
        lenient = replace(options.run, guards=replace(options.guards, allow_downtime_for=frozenset()))
        self._run = Run(lenient, dry=True, progress=lambda line: None, clock=api.clock, connect=lambda given: api)
        self._planner = self._read()
        self.snapshot = self._planner.snapshot

    @property
    def warnings(self) -> list[str]:
        return self._run.plan.warnings

    def forecast(self, nodes: list[str], stay_cordoned: set[str]) -> Forecast:
        """`stay_cordoned` holds the nodes that the pass will not uncordon, so that no pod may wait for them."""
        options = self._options
        found = forecast(self._planner, options.drain_rules, options.guards, nodes, options.node_timeout)
        stranded = (move.pod for move in found.moves if move.method.remains(move) and not move.stays)
        more = [
            Cause(*_NO_RETURN, f"{pod} on {pod.node}: it has no other place, and could not start again")
            for pod in stranded
            if pod.node in stay_cordoned
        ]
        if (session := self._run.session) and session.lease.paused:
            more.append(Cause("paused", "Take the annotation off.", f"{session.lease} has the annotation {PAUSED}"))
        return replace(found, blockers=found.blockers + more)

    def without_another_place(self, nodes: list[str]) -> set[str]:
        return without_another_place(self._planner, self._options.drain_rules, self._options.guards, nodes)

    def foresee_rights(self, forecasts: Iterable[Forecast]) -> None:
        """Adds warnings of what these credentials would not be allowed to do."""
        if session := self._run.session:
            namespaces = (move.pod.namespace for found in forecasts for move in found.moves)
            session.foresee([*rights_to_evict(namespaces, ()), Right("patch", NODES, "would fail")], with_lease=False)
        self._run.foresee_rights(self.snapshot)

    def _read(self) -> Planner:
        run, rules, guards = self._run, self._options.drain_rules, self._options.guards
        with run.guarded():
            run.read()
            planner = run.plan_with(drain_policy(rules, guards), guards)
            run.get_ready(planner)
            return planner
        raise ClusterError(run.plan.why_stopped)
