"""Which pods a drain hands over to their operators. A method that ends in ! has downtime."""

import pytest

from plugins.module_utils._engine.methods.table import METHODS
from plugins.module_utils._engine.planning.admission import Admission
from plugins.module_utils._engine.planning.look_ahead import simulate
from plugins.module_utils._engine.planning.planner import Planner
from plugins.module_utils._engine.planning.verdicts import EvictionAnswer
from tests.builder import operated
from tests.lab.operators import CloudNativePG, Elasticsearch, Kafka, Longhorn, UnknownOperator, VirtualMachine, Zalando
from tests.lab.operators.everyday import CONTROL_PLANE, SINGLETONS, WORKERS, with_operators
from tests.policies import TAINTS
from tests.unit.methods.drains import blockers, cluster, drain, ways
from tests.unit.planner_runs import kept, plan, planner_for


@pytest.mark.parametrize("operator", [CloudNativePG, Zalando, Elasticsearch, Kafka, UnknownOperator])
def test_a_pod_under_its_operators_budget_is_handed_over(operator):
    operator(c := cluster(), "abc")
    assert [method for _, method in ways(c)] == ["hand_over"]


def test_a_teams_budget_that_allows_nothing_is_not_waited_for():
    c = cluster()
    c.statefulset("db", on={"a": 1, "b": 1})
    c.budget("db", min_available=2)
    assert blockers(c, allow_downtime=True) == ["disruption budget"]


def test_a_primary_whose_operator_would_let_it_go_at_once_has_downtime():
    c = cluster()
    operated(c, "db", "abc", roles=["primary", "replica", "replica"])
    c.service("db-rw", selector={"app": "db", "role": "primary"})
    c.budget("db", min_available=2)
    assert blockers(c) == ["only endpoint"]
    assert ways(c, allow_downtime_for=["default"]) == [("db", "hand_over!")]


def test_a_primary_goes_after_a_replica_on_its_node_since_the_operator_waits_for_that():
    CloudNativePG(c := cluster(), "aab")
    assert [move.pod.name for move in drain(c).plan.moves] == ["pg-2", "pg-1"]


def test_a_database_of_one_instance_has_downtime_whoever_runs_it():
    CloudNativePG(c := cluster(), "a")
    assert blockers(c) == ["single replica"]
    assert "only if there is a replica" in drain(c, allow_downtime=True).blockers[0].refusal.detail


def test_a_storage_agent_goes_after_the_pods_that_may_use_it():
    c = cluster()
    Longhorn(c, "abcd")
    c.deployment("web", on={"a": 1})
    c.job("report", on={"a": 1})
    assert ways(c) == [("web", "surge"), ("report", "finish"), ("instance-manager-a", "hand_over")]


def test_an_unknown_agent_whose_budget_is_gone_has_been_let_go():
    c = cluster("bc")
    c.node("a", cordoned=True)
    for node in "abc":
        operated(c, f"agent-{node}", node, spec={"restartPolicy": "Never"})
    c.budget("agent-b", min_available=1)
    assert ways(c) == [("agent-a", "finish")]
    c.budget("agent-c", min_available=1)
    assert ways(c) == [("agent-a", "hand_over")]


def test_work_that_runs_once_is_waited_for_although_its_budget_would_let_it_go():
    c = cluster()
    operated(c, "workflow", "abc", spec={"restartPolicy": "Never"})
    c.budget("workflow", min_available=1)
    assert ways(c) == [("workflow", "finish")]


def test_singletons_of_different_custom_resources_do_not_answer_for_each_other():
    c = cluster()
    for name, node in (("wiki", "a"), ("mail", "b")):
        operated(c, name, node)[0]["metadata"]["labels"]["team"] = "it"
    c.budget("it", min_available=1, selector={"team": "it"})
    assert blockers(c) == ["single replica"]


@pytest.mark.parametrize("operator", [CloudNativePG, Zalando])
def test_the_primary_of_two_instances_becomes_the_only_replica_and_so_needs_consent(operator):
    operator(c := cluster(), "ab")
    assert "after the switchover it is the only replica" in drain(c).blockers[0].refusal.detail
    assert [method for _, method in ways(c, allow_downtime=True)] == ["hand_over!"]


@pytest.mark.parametrize("second", [True, False], ids=["two budgets", "from Helm"])
def test_a_budget_that_no_operator_will_open_is_not_waited_for(second):
    c = cluster()
    operated(c, "db", "abc")
    budget = c.budget("db", min_available=3)
    if second:
        c.budget("all", min_available=1, selector={"app": "db"})
    else:
        budget["metadata"]["annotations"] = {"meta.helm.sh/release-name": "db"}
    assert blockers(c) == ["disruption budget"]


def test_a_rebalancing_hands_over_only_a_pod_that_migrates():
    c = cluster("bcd")
    c.node("a", taints=["retired:NoSchedule"])
    VirtualMachine(c, "a")
    CloudNativePG(c, "abc")

    result = plan(c, TAINTS | {"profiles": _with_local_storage()})

    assert [(move.workload.name, move.method.name, move.downtime) for move in result.moves] == [
        ("vm", "hand_over", False)
    ]
    assert list(kept(result)) == ["only endpoint"]


def _with_local_storage():
    [profile] = TAINTS["profiles"]
    evictor = {"name": "DefaultEvictor", "args": {"evictLocalStoragePods": True}}
    return [profile | {"pluginConfig": [*profile["pluginConfig"], evictor]}]


@pytest.mark.parametrize(
    ("answer", "reasons"),
    [
        (EvictionAnswer(False, True, "Eviction triggered evacuation"), []),
        (EvictionAnswer(True, False, ""), ["running Job"]),
        (EvictionAnswer(False, False, "it is not live-migratable"), ["eviction refused"]),
    ],
)
def test_a_virtual_machine_moves_only_if_a_dry_run_says_that_it_would_migrate(answer, reasons):
    class Reviewer:
        def review_eviction(self, pod):
            return answer

    c = cluster("b")
    c.node("a", taints=["retired:NoSchedule"])
    VirtualMachine(c, "a")
    plain = planner_for(c, TAINTS | {"profiles": _with_local_storage()})
    admission = Admission(plain.snapshot, Reviewer())

    result = simulate(Planner(plain.snapshot, plain.policy, plain.guards, METHODS, admission=admission))

    assert (list(kept(result)), len(result.moves)) == (reasons, int(not reasons))


@pytest.mark.parametrize("node", [CONTROL_PLANE, *WORKERS])
def test_each_node_of_a_cluster_with_operators_can_be_drained_with_downtime_only_for_its_singletons(node):
    c, _ = with_operators()
    result = drain(c, [node], returns=True, allow_downtime_for=SINGLETONS)
    assert result.blockers == []
    assert {f"{m.workload.namespace}/{m.workload}" for m in result.plan.moves if m.downtime} <= set(SINGLETONS)
