"""Which pods a drain moves, and which keep it from starting."""

from collections import Counter
from dataclasses import replace

from plugins.module_utils._engine.cluster.selectors import parse_selector
from plugins.module_utils._engine.drain.blockers import blocker_lines
from plugins.module_utils._engine.drain.plan import assume_cordoned, drain_guards, drain_policy
from plugins.module_utils._engine.methods.table import METHODS
from plugins.module_utils._engine.planning.guards import Guards
from plugins.module_utils._engine.planning.look_ahead import simulate
from plugins.module_utils._engine.planning.planner import Planner
from plugins.module_utils._engine.strategies.drain import DrainRules
from tests.builder import Cluster
from tests.lab.everyday import everyday
from tests.unit.planner_runs import drained, moved, names, snapshot_of

ALL = {"force": True, "ignore_daemonsets": True, "delete_emptydir_data": True}
CACHE = {"volumes": [{"name": "cache", "emptyDir": {}}]}


def cluster():
    c = Cluster()
    c.nodes("a", "b", "c")
    return c


def causes(result):
    return sorted((blocker.pod.labels["app"], blocker.refusal.reason.label) for blocker in result.blockers)


def test_the_nodes_are_emptied_together_and_the_snapshot_is_left_as_it_was():
    c = cluster()
    c.deployment("web", on={"a": 2, "b": 1})
    snapshot = snapshot_of(c)
    result = drained(snapshot, "a", "b")
    assert (result.blockers, moved(result.plan)) == ([], {("web", "a", "c"): 2, ("web", "b", "c"): 1})
    assert Counter(pod.node for pod in snapshot.pods.values()) == {"a": 2, "b": 1}
    assert not snapshot.nodes["a"].cordoned


def test_kubectls_three_refusals_and_the_options_that_lift_them():
    c = cluster()
    c.daemonset("agent", on={"a": 1, "b": 1})
    c.deployment("cached", on={"a": 1, "b": 1}, spec=CACHE)
    c.pod("bare", on="a")
    assert causes(drained(c, "a")) == [("agent", "DaemonSet"), ("bare", "no controller"), ("cached", "emptyDir")]
    result = drained(c, "a", rules=ALL)
    assert result.blockers == []
    assert {(move.workload.name, move.downtime, bool(move.new)) for move in result.plan.moves} == {
        ("bare", True, False),
        ("cached", False, True),
    }


def test_what_only_a_descheduler_protects_leaves():
    c = cluster()
    c.deployment("logs", on={"a": 1, "b": 1}, spec={"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]})
    c.deployment("dns", on={"a": 1, "b": 1}, priority=2_000_000_000)
    c.pod("done", on="a", spec=CACHE)["status"]["phase"] = "Succeeded"
    c.pod("mirror", on="a")["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "abc"}
    result = drained(c, "a")
    assert (result.blockers, sorted(names(result.plan))) == ([], ["dns", "done", "logs"])


def test_every_cause_is_named_at_once():
    c = cluster()
    c.statefulset("db", on={"a": 1}, spec=CACHE)
    c.deployment("pinned", on={"a": 1, "b": 1})
    c.budget("pinned", max_unavailable=0)
    c.deployment("fine", on={"a": 2})
    assert causes(drained(c, "a")) == [("db", "emptyDir"), ("db", "single replica"), ("pinned", "disruption budget")]
    assert causes(drained(c, "a", rules=ALL, allow_downtime=True)) == [("pinned", "disruption budget")]


def test_pod_selectors_choose_the_pods():
    c = cluster()
    c.deployment("web", on={"a": 2})
    c.pod("bare", on="a")
    result = drained(c, "a", rules={"pods": parse_selector("app!=bare")})
    assert (result.blockers, names(result.plan)) == ([], ["web", "web"])


def test_a_pod_without_a_destination_goes_only_where_nodes_come_on_demand():
    c = cluster()
    c.deployment("large", on={"a": 1, "b": 1, "c": 1}, cpu="3")
    c.deployment("foreign", on={"a": 1, "b": 1}, spec={"schedulerName": "volcano"})
    assert causes(drained(c, "a")) == [("foreign", "cannot predict"), ("large", "no usable destination")]
    assert drained(c, "a", require_destination=False).blockers == []


def test_a_limit_is_in_the_way_and_the_default_one_does_not_apply():
    c = cluster()
    c.deployment("many", on={"a": 105}, cpu="1m", memory="1Mi")
    assert len(drained(c, "a").plan.moves) == 105
    assert causes(drained(c, "a", max_evictions=104)) == [("many", "eviction limit")]


def test_allow_downtime_takes_down_no_pod_on_another_node():
    def tight(replicas):
        c = cluster()
        c.statefulset("db", on={"a": 1}, cpu="3")
        c.deployment("bystander", on={"b": 1, "c": replicas - 1}, cpu="1500m")
        c.pod("fixed", on="c", cpu="2" if replicas == 1 else "500m")
        return drained(c, "a", allow_downtime=True)

    assert names(tight(2).plan) == ["bystander", "db"]
    (blocker,) = tight(1).blockers
    assert "could move only with downtime" in blocker.refusal.detail


def rolling_pass(size, *, steer):
    """The restarts for each pod as every node is drained in its turn."""
    snapshot, moves = snapshot_of(everyday(size)), 0
    nodes = sorted(node.name for node in snapshot.nodes)
    pods = len(DrainRules(frozenset(nodes), **ALL).pods_to_leave(snapshot))
    for index, node in enumerate(nodes):
        rules = DrainRules(frozenset([node]), **ALL)
        guards = drain_guards(rules, Guards(surge=True, make_room=True, allow_downtime=True))
        uncordoned = replace(snapshot.nodes[node])
        assume_cordoned(snapshot, [node])
        plan = simulate(
            Planner(snapshot, drain_policy(rules, guards, nodes[index + 1 :] if steer else ()), guards, METHODS)
        )
        assert not rules.pods_to_leave(snapshot), plan.unresolved
        moves += len(plan.moves)
        snapshot.put(uncordoned)
    return moves / pods


def test_a_rolling_pass_restarts_few_pods_twice():
    assert rolling_pass(12, steer=True) < min(1.3, rolling_pass(12, steer=False))


def test_the_message_says_each_cure_once():
    c = cluster()
    c.pod("first", on="a")
    c.pod("second", on="a")
    assert list(blocker_lines(drained(c, "a").blockers)) == [
        "no controller: Set delete_options.force: true to remove it for good.",
        "  - default/first on a: nothing would create it again",
        "  - default/second on a: nothing would create it again",
    ]
