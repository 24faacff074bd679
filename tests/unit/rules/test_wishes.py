"""A team's annotations hold in a rebalancing and in a drain alike, and the nearest wins."""

from datetime import datetime

import pytest

from plugins.module_utils._engine.live.own_pod import own_pod
from tests.builder import Cluster, operated
from tests.policies import TAINTS
from tests.unit.methods.drains import blockers, drain, ways
from tests.unit.planner_runs import kept, names, plan, snapshot_of

NOON = datetime.fromisoformat("2030-01-07T12:00Z").timestamp()
EXCLUDE = {"evenkeel/exclude": "true"}


def shop(namespace=None, workload=None, pod=None, on=None, **shape):
    c = Cluster(NOON)
    c.node("a", taints=["retired:NoSchedule"])
    c.nodes("b", "c")
    c.namespace("default")["metadata"]["annotations"] = namespace or {}
    web = c.deployment("web", on=on or {"a": 1, "b": 1}, annotations=pod, **shape)
    web.owner["metadata"]["annotations"] |= workload or {}
    return c


@pytest.mark.parametrize("place", ["namespace", "workload", "pod"])
def test_an_excluded_pod_stays_unless_a_drain_names_it(place):
    c = shop(**{place: EXCLUDE})
    named = {"allow_downtime_for": ["default/Deployment/web"]}
    assert list(kept(plan(c, TAINTS, **named))) == ["excluded by its team"]
    assert blockers(c, allow_downtime=True) == ["excluded by its team"]
    assert ways(c, **named) == [("web", "surge")]


def test_the_nearest_annotation_wins():
    include = {"evenkeel/exclude": "False"}
    assert names(plan(shop(EXCLUDE, include), TAINTS)) == names(plan(shop(None, EXCLUDE, include), TAINTS)) == ["web"]
    assert names(plan(shop(include, EXCLUDE), TAINTS)) == []


def test_a_copy_that_the_replica_set_has_kept_does_not_count():
    c = shop()
    next(raw for raw in c.objects if raw["kind"] == "ReplicaSet")["metadata"]["annotations"] |= EXCLUDE
    assert names(plan(c, TAINTS)) == ["web"]


def test_an_excluded_job_is_waited_for_and_never_interrupted():
    c = shop(EXCLUDE, on={"b": 1})
    c.job("report", on={"a": 1})
    assert ways(c, allow_downtime=True) == [("report", "finish")]


def test_a_team_allows_its_own_downtime_but_that_lifts_no_mark():
    allowed, single = {"evenkeel/allow-downtime": "true"}, {"on": {"a": 1}, "strategy": "Recreate"}
    assert blockers(shop(**single)) == ["single replica"]
    assert ways(shop(allowed, **single)) == [("web", "evict!")]
    assert [move.downtime for move in plan(shop(allowed, **single), TAINTS).moves] == [True]
    assert blockers(shop(allowed, pod={"karpenter.sh/do-not-disrupt": "true"}, **single)) == ["marked to stay"]


def test_a_namespace_forbids_surge_for_all_that_do_not_allow_it():
    never = {"evenkeel/surge": "false"}
    assert (ways(shop(never)), ways(shop(never, {"evenkeel/surge": "true"}))) == (
        [("web", "evict")],
        [("web", "surge")],
    )


@pytest.mark.parametrize(
    ("window", "words"),
    [
        ("11:00-12:06 UTC", None),
        ("11:00-12:05 UTC", "closes within the 330s that this may take, and opens next on Tue 2030-01-08 11:00 UTC"),
        ("12:10-13:00 UTC", "opens next on Mon 2030-01-07 12:10 UTC"),
        ("13:00-13:05 UTC", "shorter than the 330s"),
    ],
)
def test_a_rebalancing_moves_a_pod_only_if_that_can_end_within_its_window(window, words):
    result = plan(shop({"evenkeel/window": window}), TAINTS)
    assert names(result) == ([] if words else ["web"])
    assert not words or words in kept(result)["outside its window"]


def test_a_drain_waits_for_a_window_that_opens_before_its_timeout():
    c = shop({"evenkeel/window": "12:10-13:00 UTC"})
    assert "opens next on Mon 2030-01-07 12:10 UTC" in drain(c, timeout=601).plan.moves[0].waits_for
    assert blockers(c, timeout=599, allow_downtime_for=["default"]) == ["outside its window"]


def test_consent_to_downtime_lifts_no_window_that_cannot_be_read():
    assert blockers(shop({"evenkeel/window": "22:00-06:00"}), allow_downtime_for=["default"]) == [
        "unreadable annotation"
    ]


def test_a_window_hides_no_other_cause():
    c = shop({"evenkeel/window": "12:10-13:00 UTC"}, on={"a": 1}, strategy="Recreate")
    assert blockers(c) == ["single replica"]


def test_no_cordon_sets_an_operator_to_work_before_the_window():
    c = shop({"evenkeel/window": "12:10-13:00 UTC"}, on={"b": 1})
    operated(c, "db", "abc")
    c.budget("db", min_available=3)
    assert blockers(c) == ["outside its window"]


@pytest.mark.parametrize(
    ("annotation", "words"),
    [
        ({"evenkeel/exclude": "yes"}, 'neither "true" nor "false"'),
        ({"evenkeel/window": "22:00-06:00"}, "lacks a time zone"),
        ({"evenkeel/exlude": "true"}, "did you mean evenkeel/exclude?"),
        ({"evenkeel.io/window": "22:00-06:00 UTC"}, "did you mean evenkeel/window?"),
        ({"evenkeel/allow_downtime": "true"}, "did you mean evenkeel/allow-downtime?"),
        ({"evenkeel-exclude": "true"}, "did you mean evenkeel/exclude?"),
        ({"k8s.evenkeel.io/maintenance-window": "x"}, "did you mean evenkeel/window?"),
        ({"Evenkel/surge": "false"}, "did you mean evenkeel/surge?"),
        ({"events.example.test/exclude": "true", "evenkeel/audit-ignore": "x", "evenkeel/owner": "shop"}, None),
    ],
)
def test_what_cannot_be_read_keeps_the_pod(annotation, words):
    result = plan(shop(workload=annotation), TAINTS)
    assert names(result) == ([] if words else ["web"])
    assert not words or words in kept(result)["unreadable annotation"]


@pytest.mark.parametrize(("inside", "found"), [(True, True), (False, False)])
def test_a_run_inside_the_cluster_knows_its_pod_by_its_host_name(monkeypatch, inside, found):
    c = Cluster()
    uid = c.pod("nightly-x7", on=c.node("a")["metadata"]["name"])["metadata"]["uid"]
    monkeypatch.setattr("socket.gethostname", lambda: "nightly-x7")
    monkeypatch.setattr("pathlib.Path.is_file", lambda path: False)
    monkeypatch.setattr("os.environ", {"KUBERNETES_SERVICE_HOST": "api"} if inside else {})
    assert own_pod(snapshot_of(c)) == (uid if found else None)
