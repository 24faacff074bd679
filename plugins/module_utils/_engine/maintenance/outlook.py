"""Whether a pass with default settings could patch the cluster, in one line for the audit."""

from __future__ import annotations

import math
from collections import Counter

from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..drain.plan import drain_policy
from ..methods.table import METHODS
from ..planning.guards import Guards
from ..planning.planner import Planner
from ..sources.kinds import TO_SURGE
from ..strategies.drain import DrainRules
from ..wording import count, some
from .forecast import forecast

# Each node takes a simulated drain, whose cost grows with the cluster. This bounds the nodes tried times all nodes.
_WORK = 600
_FEWEST = 5
# Where room is tight, each drain searches at length. No further one starts once so many pods have been booked on trial.
_MOST_BOOKINGS = 50_000
_RULES = DrainRules(frozenset(), ignore_daemonsets=True, node_returns=True)


def patching_outlook(snapshot: Snapshot, scope: Scope) -> str | None:
    """Of a large or a tight cluster it tries a sample, and says so. The snapshot is left as it was.

    None where only some namespaces are asked about, or where too little is known of the cluster to tell.
    """
    names = sorted(node.name for node in snapshot.nodes if scope.has_node(node))
    if not names or scope.namespaces or TO_SURGE.required & snapshot.denied:
        return None
    most = max(_WORK // len(snapshot.nodes), _FEWEST)
    sample = names[:: math.ceil(len(names) / most)]
    # A pod that has only just become Ready would be waited for, and a dump ends at such a moment.
    guards = Guards(surge=True, make_room=True, min_ready_seconds=0)
    with snapshot.transaction():
        # A live audit does not list them, and one of a dump must give the same answer.
        for policy in list(snapshot.network_policies.values()):
            snapshot.drop(policy)
        planner = Planner(snapshot, drain_policy(_RULES, guards), guards, METHODS)
        bookings, forecasts = snapshot.nodes.touched, []
        enough = len(bookings) + _MOST_BOOKINGS
        for name in sample:
            if len(bookings) < enough:
                forecasts.append(forecast(planner, _RULES, guards, [name]))
    causes = [dict.fromkeys(cause.label for cause in found.causes) for found in forecasts]
    of_all = f" in a sample of the {len(names):,}" if len(causes) < len(names) else ""
    line = f"Maintenance with default settings could patch {causes.count({})} of {count(len(causes), 'node')}{of_all}."
    if labels := Counter(label for found in causes for label in found).most_common():
        line += f" In the way: {some(f'{label} on {nodes}' for label, nodes in labels)}."
    return line + (" The playbook maintenance tells more with --check." if labels or of_all else "")
