"""A drain and what-if answers beside data, marks and groups, judged by what the cluster saw."""

from plugins.module_utils._engine.what_if.command import simulate
from tests.builder import Cluster, operated, writes_to
from tests.integration.draining import cordoned, run_drain
from tests.lab.pods import PODS, node_of
from tests.lab.waiting import wait_until
from tests.unit.simulating import needed, options, removable

MARK = "karpenter.sh/do-not-disrupt"


def test_a_drain_leaves_data_marked_pods_and_a_primary_alone_and_their_cures_work(lab):
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("files", on={"a": 1}, spec=writes_to("/srv/files"))
    c.deployment("logger", on={"a": 1}, spec=writes_to("/var/log/logger"))
    c.deployment("trainer", on={"a": 1}, annotations={MARK: "2h"}, age=3600)
    c.deployment("trained", on={"a": 1}, annotations={MARK: "30m"}, age=3600)
    operated(c, "db", "ab", roles=["primary", "replica"])
    c.service("db-rw", selector={"role": "primary"})
    lab.load(c)

    with lab.witness() as seen:
        refused = run_drain(lab, "a")
    assert [row["reason"] for row in refused["blockers"]] == ["only endpoint", "hostPath", "marked to stay"]
    assert (seen.evicted, seen.released, cordoned(lab)) == ([], [], set())

    with lab.witness() as seen:
        done = run_drain(lab, "a", allow_downtime=True, pod_selectors=["app notin (files,db)"])
    assert not done["failed"], done["msg"]
    assert lab.placement() == {"a": {"files": 1, "db": 1}, "b": {"db": 1, "logger": 1, "trainer": 1, "trained": 1}}
    # The trainer never ran twice, and the others never stopped.
    assert sorted(pod.workload for pod in seen.released) == ["logger", "trained"]
    assert set(seen.downtime) == {"trainer"}


def test_the_real_budget_falls_short_in_the_zone_for_which_that_is_predicted(lab):
    c = Cluster()
    for name in ("a-1", "a-2", "b-1", "b-2"):
        c.node(name, zone=name[0])
    for name, claim in (("kafka", "data"), ("cache", None)):
        c.statefulset(name, on={"a-1": 1, "a-2": 1, "b-1": 1}, claim=claim, parallel=True)
        c.budget(name, min_available=2)
    c.volume("idle", node="b-2")
    lab.load(c)
    cluster = {"kubeconfig": str(lab.kubeconfig)}

    smaller = simulate(options(**cluster, shrink=True))
    assert "b-2" not in removable(smaller)
    assert "pv-default-idle (claim default/idle)" in needed(smaller)["b-2"]

    worst, other = simulate(options(**cluster, tolerate=["zone"]))["losses"]
    assert (worst["name"], worst["survives"], other["survives"]) == ("a", False, True)
    assert worst["shortfalls"] == [
        {"namespace": "default", "group": "PodDisruptionBudget/kafka", "needs": 2, "left": 1}
    ]

    lost = [pod["metadata"]["name"] for pod in lab.list(PODS) if node_of(pod) in ("a-1", "a-2")]
    lab.kubectl("delete", "node", "a-1", "a-2")
    lab.kubectl("delete", "pod", "--force", *lost)

    def healthy():
        budgets = lab.list("/apis/policy/v1/poddisruptionbudgets")
        return {budget["metadata"]["name"]: budget["status"]["currentHealthy"] for budget in budgets}

    lab.settle()
    wait_until(lambda: healthy() == {"kafka": 1, "cache": 3}, "the budgets to count the pods that are back")
