"""When a node's status can be trusted."""

from types import SimpleNamespace

from plugins.module_utils._engine.live.heartbeats import Heartbeats
from tests.unit.maintenance.test_gate import cluster
from tests.unit.planner_runs import snapshot_of


def test_a_node_counts_after_two_renewals_and_until_they_stop():
    node, said = snapshot_of(cluster()).nodes["a"], []
    api = SimpleNamespace(clock=SimpleNamespace())
    heartbeats = Heartbeats(api, api.clock, said.append)
    for now, renewed in ((0, 0), (10, 10), (20, 20), (29, 20), (45, 20), (46, 46)):
        api.clock.monotonic = lambda now=now: now
        api.get = lambda *_, renewed=renewed: {"spec": {"renewTime": str(renewed)}}
        said.append(heartbeats.silence(node))

    assert [silence is None for silence in said] == [False, False, True, True, False, True]
