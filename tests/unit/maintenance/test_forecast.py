"""Which pods count when the batches are made up."""

import pytest

from plugins.module_utils._engine.drain.plan import drain_policy
from plugins.module_utils._engine.maintenance.forecast import without_another_place
from plugins.module_utils._engine.methods.table import METHODS
from plugins.module_utils._engine.planning.guards import Guards
from plugins.module_utils._engine.planning.planner import Planner
from plugins.module_utils._engine.strategies.drain import DrainRules
from tests.builder import anti_affinity, writes_to
from tests.unit.maintenance.test_gate import EACH, cluster
from tests.unit.planner_runs import snapshot_of


@pytest.mark.parametrize(
    ("given", "nodes"),
    [
        ({"on": EACH, "claim": "data", "local": True}, "ab"),
        ({"on": EACH, "claim": "data"}, ""),
        ({"on": EACH, "spec": writes_to("/srv/db")}, "ab"),
        ({"on": EACH | {"d": 1}, "spec": anti_affinity("db")}, "ab"),
        ({"on": EACH, "spec": anti_affinity("db")}, ""),
    ],
)
def test_a_pod_goes_down_with_its_node_only_if_it_has_no_other_place(given, nodes):
    c = cluster()
    c.statefulset("db", **given)
    snapshot, rules, guards = snapshot_of(c), DrainRules(frozenset(), node_returns=True), Guards()

    found = without_another_place(Planner(snapshot, drain_policy(rules, guards), guards, METHODS), rules, guards, "ab")

    assert sorted(snapshot.pods[uid].node for uid in found) == list(nodes)
    assert not any(node.cordoned for node in snapshot.nodes)
