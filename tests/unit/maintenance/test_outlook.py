"""The audit's line on a pass of maintenance."""

from plugins.module_utils._engine.cluster.scope import Scope
from plugins.module_utils._engine.maintenance import outlook
from plugins.module_utils._engine.maintenance.outlook import patching_outlook
from tests.builder import Cluster
from tests.unit.maintenance.test_gate import EACH, cluster
from tests.unit.planner_runs import snapshot_of


def test_it_counts_the_nodes_that_each_cause_keeps():
    c = cluster()
    c.statefulset("redis", on=EACH, claim="data", local=True)
    c.deployment("web", on={"c": 1})
    c.job("backup", on={"d": 1})
    assert patching_outlook(snapshot_of(c), Scope()) == "Maintenance with default settings could patch 4 of 4 nodes."

    for node in "ab":
        c.deployment(f"wiki-{node}", on={node: 1}, strategy="Recreate")
    assert "2 of 4 nodes. In the way: single replica on 2." in patching_outlook(snapshot_of(c), Scope())


def test_of_a_large_cluster_it_tries_a_sample_and_says_so():
    c = Cluster()
    c.nodes(*(f"n{number}" for number in range(1000)))

    assert "5 of 5 nodes in a sample of the 1,000." in patching_outlook(snapshot_of(c), Scope())


def test_it_says_nothing_where_it_cannot_tell():
    snapshot = snapshot_of(cluster())
    assert patching_outlook(snapshot, Scope(namespaces=frozenset({"default"}))) is None

    snapshot.denied.add("PodDisruptionBudget")
    assert patching_outlook(snapshot, Scope()) is None


def test_it_tries_no_further_node_once_its_searches_have_been_long(monkeypatch):
    monkeypatch.setattr(outlook, "_MOST_BOOKINGS", 1)
    c = Cluster()
    c.nodes(*"abcd")
    c.deployment("web", on={"a": 1, "b": 1})
    assert "1 of 1 node in a sample of the 4." in patching_outlook(snapshot_of(c), Scope())
