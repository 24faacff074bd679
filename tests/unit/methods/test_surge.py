"""Who may surge. Each rule has the pod that stays, and the nearest one that moves."""

from collections import Counter

import pytest

from plugins.module_utils._engine.live.tracker import Scene
from plugins.module_utils._engine.methods.surge import SurgeTracker
from tests.builder import HOSTNAME, Cluster, anti_affinity, spread
from tests.policies import TAINTS, policy, targets
from tests.unit.planner_runs import kept, plan, snapshot_of

HASH = "pod-template-hash"


def retiring():
    c = Cluster()
    c.node("old", cpu="64", zone="a", taints=["retired:NoSchedule"])
    c.node("new", cpu="64", zone="a")
    return c


def methods(c, given=TAINTS, **options):
    return [move.method.name for move in plan(c, given, **{"surge": True} | options).moves]


def web(c, replicas=1, **shape):
    return c.deployment("web", on={"old": replicas}, **shape)


def revision(made):
    return {HASH: made.pods[0]["metadata"]["labels"][HASH]}


def with_claim(c, access, read_only=False):
    c.volume("data", access=access)
    mount = {"name": "data", "mountPath": "/data", "readOnly": read_only}
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    web(c, spec={"volumes": [volume], "containers": [{"volumeMounts": [mount]}]})


def with_budget(c, **budget):
    web(c)
    c.budget("web", **budget)


def annotated(c, value):
    web(c).owner["metadata"]["annotations"]["evenkeel/surge"] = value


def with_neighbour(c, selector):
    term = {"labelSelector": {"matchLabels": selector}, "topologyKey": HOSTNAME}
    rule = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    c.pod("cache", on="new", spec={"affinity": {"podAffinity": rule}})


def with_other_owner(c, app, name="legacy", hashed=None):
    web(c)
    selector = {"matchLabels": {"app": app}, "matchExpressions": [{"key": HASH, "operator": hashed}] if hashed else []}
    c.replicaset(name, on={"new": 1}).owner["spec"]["selector"] = selector


RULES = {
    "never runs an extra pod": (lambda c: web(c, strategy="Recreate"), web),
    "strategy of Deployment/web": (lambda c: web(c, max_surge=0), lambda c: web(c, max_surge="1%")),
    "only the pods of a Deployment": (lambda c: c.statefulset("web", on={"old": 1}), web),
    "its claim data is ReadWriteOnce": (
        lambda c: with_claim(c, "ReadWriteOnce", read_only=True),
        lambda c: with_claim(c, "ReadOnlyMany", read_only=True),
    ),
    "writes to the volume data": (
        lambda c: with_claim(c, "ReadWriteMany"),
        lambda c: with_claim(c, "ReadWriteMany", read_only=True),
    ),
    "the Service web selects it by": (
        lambda c: c.service("web", selector=revision(web(c))),
        lambda c: (web(c), c.service("web")),
    ),
    "the budget web selects it by": (
        lambda c: c.budget("web", min_available=1, selector=revision(web(c))),
        lambda c: with_budget(c, min_available=1),
    ),
    "the NetworkPolicy default/only selects it by": (
        lambda c: c.network_policy("only", selector={"app": "db"}, allow_from=revision(web(c))),
        lambda c: (web(c), c.network_policy("only", selector={HASH: "another"}, allow_from={"app": "web"})),
    ),
    "a pod's affinity or anti-affinity selects it by": (
        lambda c: with_neighbour(c, revision(web(c))),
        lambda c: (web(c), with_neighbour(c, {"app": "web"})),
    ),
    "its own spread or affinity selects it by": (
        lambda c: web(c, spec=spread("web", matchLabelKeys=[HASH])),
        lambda c: web(c, spec=spread("web")),
    ),
    "ReplicaSet/legacy would adopt it": (lambda c: with_other_owner(c, "web"), lambda c: with_other_owner(c, "legacy")),
    "ReplicaSet/hashless would adopt it": (
        lambda c: with_other_owner(c, "web", "hashless", "DoesNotExist"),
        lambda c: with_other_owner(c, "web", "hashed", "Exists"),
    ),
    "its claim data is ReadWriteOncePod": (
        lambda c: with_claim(c, "ReadWriteOncePod", read_only=True),
        lambda c: with_claim(c, "ReadOnlyMany", read_only=True),
    ),
    "says maxUnavailable: 0": (
        lambda c: with_budget(c, max_unavailable=0),
        lambda c: with_budget(c, max_unavailable=1),
    ),
    "the budget web allows no disruption": (
        lambda c: with_budget(c, min_available=2),
        lambda c: with_budget(c, min_available="100%"),
    ),
    "Deployment/web is annotated": (lambda c: annotated(c, "false"), lambda c: annotated(c, "true")),
    "-00000 is annotated evenkeel/surge": (lambda c: web(c, annotations={"evenkeel/surge": "False"}), web),
    "its quota has no room": (lambda c: (web(c), c.quota({"pods": 1})), lambda c: (web(c), c.quota({"pods": 2}))),
    "ruled out by pod anti-affinity": (
        lambda c: web(c, spec=anti_affinity("web", "topology.kubernetes.io/zone")),
        lambda c: web(c, spec=anti_affinity("web")),
    ),
    "would be lost": (lambda c: web(c, spec={"volumes": [{"name": "scratch", "emptyDir": {}}]}), web),
}


@pytest.mark.parametrize("why", RULES)
def test_a_single_replica_stays_for_this_reason_and_the_nearest_one_surges(why):
    staying, moving = retiring(), retiring()
    RULES[why][0](staying)
    RULES[why][1](moving)

    result = plan(staying, TAINTS, surge=True)

    assert (result.moves, why in str(kept(result))) == ([], True), kept(result)
    assert [(move.method.name, move.downtime) for move in plan(moving, TAINTS, surge=True).moves] == [("surge", False)]


def test_surge_is_off_by_default_and_the_reason_names_it():
    c = retiring()
    web(c)
    assert kept(plan(c, TAINTS)) == {
        "single replica": "it is the only pod of Deployment/web; surge or allow_downtime lets it move"
    }


def test_a_pod_that_cannot_surge_is_evicted_where_the_promises_allow():
    replicated, single = retiring(), retiring()
    web(replicated, 2, strategy="Recreate")
    web(single, strategy="Recreate")
    assert (methods(replicated), methods(single, allow_downtime=True)) == (["evict"] * 2, ["evict"])


def test_a_host_port_leaves_no_room_for_an_extra_pod_on_its_own_node():
    renewing = policy(PodLifeTime={"maxPodLifeTimeSeconds": 60})
    for ports, expected in (([{"containerPort": 80, "hostPort": 80}], []), ([{"containerPort": 80}], ["surge"])):
        c = Cluster()
        c.node("old")
        web(c, spec={"containers": [{"ports": ports}]})
        assert methods(c, renewing) == expected


@pytest.mark.parametrize(("max_surge", "width"), [(1, 1), (2, 2), ("25%", 4)])
def test_max_surge_caps_the_surges_of_a_workload_and_so_does_a_tenth(max_surge, width):
    c = retiring()
    web(c, 40, max_surge=max_surge)
    assert max(Counter(move.wave for move in plan(c, TAINTS, surge=True).moves).values()) == width


def test_check_mode_spends_the_quota_of_the_extra_pods():
    c = retiring()
    for name in "abcde":
        c.deployment(name, on={"old": 1})
    c.quota({"pods": 7})
    assert list(Counter(move.wave for move in plan(c, TAINTS, surge=True).moves).values()) == [1, 2, 2]


def test_a_plan_that_was_made_without_surge_approves_none():
    c = retiring()
    web(c, 2)
    row = {"namespace": "default", "workload": "Deployment/web"}
    assert methods(c, approved_plan={"moves": [row]}) == ["evict"]
    assert methods(c, approved_plan={"moves": [row | {"method": "surge"}]}) == ["surge"]


def test_a_surge_that_gets_no_replacement_does_not_wait_for_the_old_pods_grace_period():
    c = retiring()
    web(c)
    [move] = plan(c, TAINTS, surge=True).moves
    tracker = SurgeTracker(move, Scene(snapshot_of(c), None, 300, {}), None)

    assert list(tracker.observe(1000)) == []
    assert (tracker.is_overdue(1299), tracker.is_overdue(1301)) == (False, True)


def test_only_a_surge_tries_another_architecture():
    c = Cluster()
    c.node("old", arch="amd64", taints=["retired:NoSchedule"])
    c.node("new", arch="arm64")
    web(c, 2)
    assert (methods(c, surge=False), methods(c)) == ([], ["surge"] * 2)


@pytest.mark.parametrize(("init", "expected"), [({}, []), ({"restartPolicy": "Always"}, ["surge"])])
def test_a_pod_with_init_containers_does_not_surge_where_a_useless_landing_is_likely(init, expected):
    c = Cluster()
    for number in range(300):
        c.node(f"node-{number:03d}")
        if number < 270:
            c.pod(f"fixed-{number}", on=f"node-{number:03d}", cpu="1900m")
    c.deployment("web", on={"node-000": 1}, cpu="500m", spec={"initContainers": [init]})
    assert methods(c, policy(LowNodeUtilization=targets(20, 50))) == expected
