"""A rollout that right-sizing starts keeps the rules of a drain."""

from dataclasses import replace

import pytest

from plugins.module_utils._engine.rightsize.options import RightsizeOptions
from plugins.module_utils._engine.rightsize.record import PatchState, Record
from plugins.module_utils._engine.rightsize.rollout_plan import plan_rollout
from plugins.module_utils._engine.sizing.patches import Setting
from tests.builder import Cluster
from tests.rightsizing import params, target
from tests.unit.auditing import container
from tests.unit.planner_runs import snapshot_of

ONE, BOTH = {"a": 1}, {"a": 1, "b": 1}


@pytest.fixture
def c():
    cluster = Cluster()
    cluster.nodes("a", "b")
    return cluster


def plan(c, workload, urgent=False, **terms):
    """The refusal, or else the settings that the rollout overrides."""
    options = RightsizeOptions.read(params([], **{"min_ready_seconds": 0} | terms))
    made = plan_rollout(snapshot_of(c), target(workload), options, urgent=urgent)
    return made if isinstance(made, str) else {name: override.ours for name, override in made[1].items()}


def mounting(**source):
    app = container("app") | {"image": "example.test/app:1", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    return {"containers": [app], "volumes": [{"name": "data", **source}]}


def test_an_empty_dir_on_disk_takes_consent(c):
    cache = c.deployment("cache", on=BOTH, spec=mounting(emptyDir={}))

    assert "the data in its volume data would be lost. Set delete_emptydir_data" in plan(c, cache)
    assert "delete_emptydir_data" in plan(c, cache, urgent=True, allow_downtime=True)
    assert plan(c, cache, delete_emptydir_data=True) == {}
    assert plan(c, c.deployment("mesh", on=BOTH, spec=mounting(emptyDir={"medium": "Memory"}))) == {}


def test_host_path_data_keeps_a_pod_that_could_land_on_another_node(c):
    spec = mounting(hostPath={"path": "/srv/data"})

    refusal = plan(c, c.deployment("wiki", on=ONE, spec=spec), allow_downtime=True, delete_emptydir_data=True)

    assert "would stay behind on a. Pin it to that node" in refusal
    assert plan(c, c.daemonset("agent", on=BOTH, spec=spec)) == {}
    assert plan(c, c.statefulset("pinned", on={"a": 2}, spec=spec | {"nodeName": "a"})) == {}


@pytest.mark.parametrize(
    "mark", [{"karpenter.sh/do-not-disrupt": "true"}, {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}]
)
def test_a_marked_pod_takes_allow_downtime_and_even_then_does_not_run_twice(c, mark):
    trainer = c.deployment("trainer", on=BOTH, annotations=mark)

    assert all(words in plan(c, trainer) for words in (*mark, "allow_downtime"))
    assert plan(c, trainer, allow_downtime=True) == {"maxSurge": 0, "maxUnavailable": 1}
    assert plan(c, c.deployment("done", on=ONE, annotations={"karpenter.sh/do-not-disrupt": "30m"}, age=3600)) == {}


def test_a_single_replica_that_must_not_run_twice_has_downtime(c):
    c.volume("disk")
    single, pair = (
        c.deployment(name, on=on, annotations={"evenkeel/surge": "false"}) for name, on in (("one", ONE), ("two", BOTH))
    )
    writer = c.deployment("writer", on=ONE, spec=mounting(persistentVolumeClaim={"claimName": "disk"}))

    assert all(words in plan(c, single) for words in ("allow_downtime", 'evenkeel/surge: "false"'))
    assert "ReadWriteOnce" in plan(c, writer)
    assert plan(c, single, allow_downtime=True) == plan(c, pair) == {"maxSurge": 0, "maxUnavailable": 1}


@pytest.mark.parametrize(("on", "primaries"), [(ONE, 1), (BOTH, 1), (BOTH, 2)])
def test_a_service_whose_label_no_new_pod_has_would_lose_its_endpoints(c, on, primaries):
    db = c.deployment("db", on=on)
    for pod in db.pods[:primaries]:
        pod["metadata"]["labels"]["role"] = "primary"
    assert plan(c, db) == {}

    c.service("primary", selector={"role": "primary"})

    assert all(words in plan(c, db) for words in ("Service primary", "allow_downtime"))
    assert plan(c, db, allow_downtime=True) == plan(c, db, allow_downtime_for=["default"]) == {}
    assert "Service primary" in plan(c, db, allow_downtime_for=["default/Deployment/other"])


def test_no_option_overrides_a_budget(c):
    frozen, db, recreated = (
        c.deployment("frozen", on=BOTH),
        c.statefulset("db", on=BOTH),
        c.deployment("recreated", on=BOTH, strategy="Recreate"),
    )
    assert [plan(c, each, allow_downtime=True) for each in (frozen, db, recreated)] == [{}] * 3

    c.budget("frozen", max_unavailable=0)
    c.budget("db", min_available=2)
    c.budget("recreated", min_available=1)

    assert "says maxUnavailable: 0" in plan(c, frozen, allow_downtime=True)
    assert "allows no disruption" in plan(c, db, allow_downtime=True)
    assert "all its pods at once" in plan(c, recreated, allow_downtime=True)
    assert plan(c, db, urgent=True) == {}


def test_while_its_group_cannot_spare_a_pod_only_a_rollout_that_surges_starts(c):
    c.service("shop", selector={"tier": "front"})
    front = {"on": {"a": 2, "b": 2}, "labels": {"tier": "front"}}
    web, db = c.deployment("web", **front), c.statefulset("db", **front)
    assert plan(c, web) == plan(c, db) == {}

    c.deployment("canary", unready=1, **front)

    assert "behind the Service shop are not available" in plan(c, db)
    assert plan(c, web) == {"maxUnavailable": 0}


def test_no_more_pods_stop_at_once_than_a_drain_would_evict(c):
    web = c.deployment("web", on={"a": 10, "b": 10})
    assert plan(c, web) == {"maxUnavailable": 2}

    c.budget("web", min_available=19)
    assert plan(c, web) == {"maxUnavailable": 1}


def test_each_new_pod_proves_itself_for_as_long_as_in_a_drain(c):
    probe = {"readinessProbe": {"tcpSocket": {"port": 80}}}
    probed = c.deployment("probed", on=BOTH, spec={"containers": [container("app") | probe]})
    plain, hasty = c.deployment("plain", on=BOTH), c.deployment("hasty", on=BOTH)
    hasty.owner["spec"]["progressDeadlineSeconds"] = 20
    careful = c.deployment("careful", on=BOTH, min_ready_seconds=60)

    seconds = [plan(c, w, min_ready_seconds=None).get("minReadySeconds") for w in (probed, plain, hasty, careful)]

    assert seconds == [10, 30, 19, None]


def test_undoing_leaves_what_somebody_else_has_set_and_the_limit_that_it_needs(c):
    cpu, request = (Setting("containers", "app", "requests", resource) for resource in ("cpu", "memory"))
    limit = request._replace(side="limits")
    record = Record(
        PatchState.rolling, {cpu: "1", request: "1Gi", limit: "1Gi"}, {cpu: "2", request: "2Gi", limit: "2Gi"}
    )
    web = target(c.deployment("web", on=ONE))

    assert replace(web, values=record.applied | {request: "512Mi"}).undoing(record) == {cpu: "1", limit: "1Gi"}
    assert replace(web, values=record.applied | {request: "1536Mi"}).undoing(record) == {cpu: "1"}
