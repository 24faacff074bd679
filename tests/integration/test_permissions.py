"""Each right that a run uses is missing in turn: it goes on with a warning, or fails before its first eviction."""

import pytest

from plugins.module_utils._engine.api.resources import RESOURCES
from tests.builder import Cluster
from tests.integration.faults import FOND, LEASES, attempt, hot_cluster, lease, load
from tests.policies import TAINTS

NEEDED = ["nodes", "pods", "deployments", "replicasets", "statefulsets", "poddisruptionbudgets", "namespaces"]
OPTIONAL = [
    "csinodes",
    "daemonsets",
    "jobs",
    "persistentvolumeclaims",
    "persistentvolumes",
    "priorityclasses",
    "replicationcontrollers",
    "services",
]
FAILS = [
    *(("list", resource) for resource in NEEDED),
    *(("watch", resource) for resource in NEEDED + OPTIONAL),
    *((verb, "leases") for verb in ("get", "create", "update")),
    ("create", "pods/eviction"),
]
GOES_ON = [
    *(("list", resource) for resource in [*OPTIONAL, "cronjobs", "limitranges", "resourcequotas"]),
    *(("get", resource) for resource in ("namespaces", "pods", "deployments", "replicasets")),
    ("create", "pods"),
    ("create", "events"),
    ("patch", "events"),
]
CANNOT_STEER = [("get", "nodes"), ("patch", "nodes")]
RIGHTS = {*FAILS, *GOES_ON, *CANNOT_STEER}
GROUPS = {kind.plural: kind.group_version.rpartition("/")[0] for kind in reversed(RESOURCES.values())}


def rules(rights):
    return [
        {"apiGroups": [GROUPS.get(name, "")], "resources": [name], "verbs": [verb]} for verb, name in sorted(rights)
    ]


def attempt_with(lab, rights, **given):
    if lease(lab):
        lab.delete(f"{LEASES}/evenkeel")
    return attempt(lab, kubeconfig=str(lab.kubeconfig_for(lab.token_for(rules(rights)))), **given)


@pytest.fixture
def _much_to_do(lab):
    c = Cluster()
    c.node("hot", labels={"favourite": "yes"})
    c.node("idle", cpu="64")
    for number in range(15):
        c.deployment(f"app-{number}", on={"hot": 2}, cpu="120m", spec=FOND)
    load(lab, c)


@pytest.mark.usefixtures("_much_to_do")
def test_these_are_all_the_rights_that_a_run_uses(lab):
    done = attempt_with(lab, RIGHTS, max_evictions=1)

    assert done.outcomes == ["moved"]
    # Everyone may read /version, which is no resource.
    ours = [request for request in done.seen.requests if request.resource and "metrics.k8s.io" not in request.uri]
    assert {(request.verb, request.resource) for request in ours} == RIGHTS
    assert ["Real use is unknown" in warning for warning in done.result["warnings"]] == [True]


@pytest.mark.usefixtures("_much_to_do")
def test_without_a_right_that_it_needs_a_run_fails_before_it_evicts_and_names_it(lab):
    for verb, resource in FAILS:
        done = attempt_with(lab, RIGHTS - {(verb, resource)}, judged=verb != "update")

        assert (done.stopped, done.result["failed"], done.seen.evicted) == ("error", True, []), (verb, resource)
        assert f"Not allowed to {verb} {resource}" in done.msg
        assert not done.seen.steering_left


@pytest.mark.usefixtures("_much_to_do")
def test_without_any_other_right_a_run_goes_on_and_names_it(lab):
    for verb, resource in GOES_ON + CANNOT_STEER:
        done = attempt_with(lab, RIGHTS - {(verb, resource)}, max_evictions=1)

        assert not done.result["failed"], done.msg
        assert done.outcomes == ([] if (verb, resource) in CANNOT_STEER else ["moved"]), (verb, resource)
        assert any(f" {verb}" in warning and f" {resource}" in warning for warning in done.result["warnings"])


def test_without_the_right_to_get_pods_the_watch_tells_what_became_of_a_lost_reply(lab):
    proxy = load(lab, hot_cluster("web"))
    proxy.on("GET", "/pods/", times=None).answer(403)
    proxy.on("POST", "/eviction").lose_reply()

    assert attempt(lab, proxy).outcomes == ["moved"] * 2


def test_a_namespace_where_we_may_not_evict_does_not_end_a_run_that_has_begun(lab):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.deployment("web", on={"old": 2})
    c.deployment("vault", on={"old": 2}, namespace="secure", priority=1000)
    load(lab, c)
    names = [pod["metadata"]["name"] for pod in lab.list("/api/v1/namespaces/default/pods")]
    evicting = rules({("create", "pods/eviction")})[0] | {"resourceNames": names}
    token = lab.token_for([*rules(RIGHTS - {("create", "pods/eviction")}), evicting])

    done = attempt(lab, policy=TAINTS, kubeconfig=str(lab.kubeconfig_for(token)))

    assert (done.stopped, sorted(done.outcomes)) == (None, ["moved", "moved", "refused"])
    assert "We may not create pods/eviction in the namespace secure" in done.warnings
