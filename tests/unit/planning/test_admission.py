"""The planner goes by what admission would make of a replacement, and asks as little as it can."""

import pytest

from plugins.module_utils._engine.cluster.pod import ASSUMED
from plugins.module_utils._engine.cluster.spec import decode_spec
from plugins.module_utils._engine.cluster.workload import Template
from plugins.module_utils._engine.methods.table import METHODS
from plugins.module_utils._engine.planning.admission import Admission
from plugins.module_utils._engine.planning.look_ahead import simulate
from plugins.module_utils._engine.planning.planner import Planner
from plugins.module_utils._engine.planning.platforms import platform_vetoes
from plugins.module_utils._engine.planning.verdicts import Admitted, QuotaExceeded, Rejected
from tests.builder import Cluster, tolerate
from tests.builder.fields import copied
from tests.lab.mutations import add_sidecar, send_to_pool
from tests.policies import TAINTS
from tests.unit.planner_runs import kept, moved, names, plan, planner_for, snapshot_of

REFUSED = "replacement refused"


class Reviewer:
    """Gives the verdict for each pod's label `app`, and notes what it was asked."""

    def __init__(self, **verdicts):
        self.verdicts, self.asked = verdicts, []

    def review(self, pod):
        self.asked.append(pod.labels["app"])
        return self.verdicts[pod.labels["app"]]


def admitted(workload, *mutations):
    pod = copied(workload.template)
    for mutate in mutations:
        mutate(pod)
    return Admitted(Template(pod["metadata"]["labels"], decode_spec(pod["spec"], "default"), None))


def plan_asking(cluster, reviewer):
    plain = planner_for(cluster, TAINTS)
    admission = Admission(plain.snapshot, reviewer)
    return simulate(Planner(plain.snapshot, plain.policy, plain.guards, METHODS, admission=admission))


@pytest.fixture
def c():
    cluster = Cluster()
    cluster.node("old", taints=["retired:NoSchedule"])
    cluster.node("new")
    return cluster


def test_only_owners_of_pods_that_would_move_are_asked_and_once_across_all_simulations(c):
    web = c.deployment("web", on={"old": 3})
    c.deployment("single", on={"old": 1})
    c.deployment("homeless", on={"old": 2}, spec={"nodeSelector": {"disk": "ssd"}})
    c.deployment("content", on={"new": 2})
    reviewer = Reviewer(web=admitted(web))

    assert names(plan_asking(c, reviewer)) == ["web"] * 3
    assert reviewer.asked == ["web"]


def test_the_room_that_is_booked_is_that_of_the_admitted_pod(c):
    web = c.deployment("web", on={"old": 3})

    result = plan_asking(c, Reviewer(web=admitted(web, add_sidecar(cpu="1500m"))))

    assert [move.new.spec.requests["cpu"] for move in result.moves] == [1600, 1600]
    assert "would be larger, and request 1600m of cpu and 128Mi of memory" in kept(result)["no usable destination"]


def test_a_pod_whose_toleration_may_come_from_admission_is_asked_about_although_it_seems_to_have_no_place(c):
    c.node("spot", taints=["spot:NoSchedule"], cpu="64")
    web = c.deployment("web", on={"old": 2}, cpu="5")
    for pod in web.pods:
        pod["spec"] |= tolerate("spot")
    again = admitted(web, lambda pod: pod["spec"].update(tolerate("spot")))

    assert moved(plan_asking(c, Reviewer(web=again))) == {("web", "old", "spot"): 2}
    assert not plan_asking(c, Reviewer(web=admitted(web))).moves


def test_a_pool_that_admission_no_longer_assigns_does_not_bind(c):
    c.node("pool", labels={"pool": "pay"}, taints=["pool=pay:NoSchedule"])
    web = c.deployment("web", on={"old": 2})
    for pod in web.pods:
        send_to_pool("pool", "pay")(pod)

    assert moved(plan(c, TAINTS)) == {("web", "old", "pool"): 2}
    assert moved(plan_asking(c, Reviewer(web=admitted(web)))) == {("web", "old", "new"): 2}


@pytest.mark.parametrize(
    ("age", "rule", "moves"), [(60, "no direct pods", 2), (3600, "no direct pods", 0), (60, "needs a label", 0)]
)
def test_a_refusal_is_of_us_alone_if_we_get_the_same_for_a_pod_that_was_just_created(c, age, rule, moves):
    c.deployment("web", on={"old": 2})
    c.deployment("other", on={"new": 1}, namespace="elsewhere", age=age)
    reviewer = Reviewer(web=Rejected("no", "no direct pods"), other=Rejected("no", rule))

    assert len(plan_asking(c, reviewer).moves) == moves


def test_a_refusal_that_cannot_depend_on_the_user_holds_even_beside_a_young_pod(c):
    c.deployment("web", on={"old": 2}, age=5)

    assert "violates PodSecurity" in kept(plan_asking(c, Reviewer(web=Rejected("violates PodSecurity"))))[REFUSED]


@pytest.mark.parametrize(
    ("requested", "used", "moves"), [(100, 1000, 2), (100, 1001, 0), (150, 950, 2), (151, 950, 0), (101, 1000, 0)]
)
def test_a_dry_run_that_exceeds_a_quota_keeps_a_pod_only_if_its_own_share_would_not_do(c, requested, used, moves):
    c.deployment("web", on={"old": 2}, cpu="100m")
    verdict = QuotaExceeded("cpu", *({"requests.cpu": amount} for amount in (requested, used, 1000)))

    result = plan_asking(c, Reviewer(web=verdict))

    assert [(move.placement.late, move.new.spec.requests["cpu"]) for move in result.moves] == [
        (True, requested)
    ] * moves


@pytest.mark.parametrize(
    ("hard", "late"),
    [
        ({"pods": 3}, [False, False]),
        ({"pods": 2}, [True, True]),
        ({"pods": 1}, []),
        ({"count/pods": 3}, [True, True]),
        ({"cpu": "250m"}, [True, True]),
        ({"requests.memory": "100Mi"}, []),
        ({"requests.example.test/gpu": 0, "services": 0}, [False, False]),
    ],
)
def test_a_full_quota_makes_a_move_late_and_an_exceeded_one_keeps_the_pod(c, hard, late):
    c.deployment("web", on={"old": 2})
    c.pod("done", on="new")["status"]["phase"] = "Succeeded"
    c.quota(hard)
    c.quota({"pods": 0}, namespace="elsewhere")

    result = plan(c, TAINTS)

    assert [move.placement.late for move in result.moves] == late
    assert (REFUSED in kept(result)) == (not late)


@pytest.mark.parametrize(
    ("scope", "moves"),
    [
        ({"scopes": ["BestEffort"]}, 2),
        ({"scopes": ["NotBestEffort"]}, 0),
        ({"scopes": ["Terminating"]}, 2),
        ({"scopes": ["NotTerminating"]}, 0),
        ({"scopes": ["CrossNamespacePodAffinity"]}, 2),
        ({"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "Exists"}]}}, 2),
        ({"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "DoesNotExist"}]}}, 0),
    ],
)
def test_a_quota_binds_only_the_pods_in_its_scope(c, scope, moves):
    c.deployment("web", on={"old": 2})
    c.quota({"pods": 0})["spec"] |= scope

    assert len(plan(c, TAINTS).moves) == moves


@pytest.mark.parametrize(("hard", "moves"), [(3, 0), (4, 2)])
def test_a_pod_stays_if_another_owner_is_waiting_for_its_share_of_a_full_quota(c, hard, moves):
    c.deployment("web", on={"old": 2})
    c.replicaset("starved", on={"new": 1}).owner["spec"]["replicas"] = 2
    c.quota({"pods": hard})

    result = plan(c, TAINTS)

    assert len(result.moves) == moves
    assert moves or "the missing pods of ReplicaSet/starved could take its share first" in kept(result)[REFUSED]


def test_an_extra_pod_that_is_booked_takes_the_quotas_room(c):
    c.deployment("web", on={"old": 2})
    c.quota({"pods": 3})
    snapshot = snapshot_of(c)
    admission, (first, second) = Admission(snapshot), snapshot.pods.values()

    assert admission.has_room_for_extra(second, admission.replacement(second))
    snapshot.put(admission.replacement(first).booked("new", ASSUMED, ready=False))
    assert not admission.has_room_for_extra(second, admission.replacement(second))


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ({"min": {"cpu": "100m"}, "max": {"cpu": "400m"}, "maxLimitRequestRatio": {"cpu": "4"}}, None),
        ({"min": {"cpu": "101m"}}, "the container app must request at least 101m of cpu"),
        ({"max": {"cpu": "399m"}}, "the container app must have a limit of at most 399m of cpu"),
        ({"maxLimitRequestRatio": {"cpu": "3.5"}}, "needs a limit of cpu that is at most 3.5 times its request"),
        ({"default": {"memory": "32Mi"}}, "gets a limit of 32Mi of memory, below its request"),
        ({"type": "Pod", "max": {"cpu": "400m"}}, None),
        ({"type": "Pod", "max": {"memory": "1Gi"}}, "the pod must have a limit of at most 1Gi of memory"),
    ],
)
def test_a_listed_limit_range_is_applied(c, rule, fault):
    c.deployment("web", on={"old": 2}, limits={"cpu": "400m"})
    c.limit_range()["spec"]["limits"] = [{"type": "Container"} | rule]

    result = plan(c, TAINTS)

    assert len(result.moves) == (0 if fault else 2)
    assert not fault or fault in kept(result)[REFUSED]


@pytest.mark.parametrize(("default", "moves"), [("3", 1), ("2", 2)])
def test_todays_default_request_counts_and_not_the_one_that_the_old_pod_got(c, default, moves):
    for pod in c.deployment("web", on={"old": 2}, cpu=None).pods:
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "100m"
    c.limit_range(default_request={"cpu": default})

    assert len(plan(c, TAINTS).moves) == moves


@pytest.mark.parametrize(("annotations", "moves"), [({}, 2), ({"kubernetes.io/limit-ranger": "set: cpu limit"}, 0)])
def test_a_limit_that_a_quota_requires_comes_again_from_a_webhook_but_not_from_a_deleted_limit_range(
    c, annotations, moves
):
    for pod in c.deployment("web", on={"old": 2}).pods:
        pod["spec"]["containers"][0]["resources"]["limits"] = {"cpu": "1"}
        pod["metadata"]["annotations"] = annotations
    c.quota({"limits.cpu": "10"})

    assert len(plan(c, TAINTS).moves) == moves


@pytest.mark.parametrize(("image", "moves"), [("auto", 2), ("registry.example.test/other:2", 0)])
def test_a_placeholder_image_is_no_rollout(c, image, moves):
    c.deployment("web", on={"old": 2}).template["spec"]["containers"][0]["image"] = image

    assert len(plan(c, TAINTS).moves) == moves


@pytest.mark.parametrize(
    ("sibling", "any_architecture", "vetoed"),
    [({}, False, {"arm", "windows"}), ({}, True, {"windows"}), ({"arm": 1}, False, {"windows"})],
)
def test_another_architecture_needs_a_sibling_there_or_a_move_that_can_be_undone(sibling, any_architecture, vetoed):
    c = Cluster()
    c.nodes("a", "b", os="linux", arch="amd64")
    c.node("arm", os="linux", arch="arm64")
    c.node("windows", os="windows", arch="amd64")
    c.node("unlabelled")
    c.deployment("web", on={"a": 1} | sibling)
    c.deployment("stranger", on={"arm": 1})
    snapshot = snapshot_of(c)
    (pod,) = snapshot.nodes["a"].pods.values()

    vetoes = platform_vetoes(snapshot, pod, any_architecture=any_architecture)

    assert {node.name for veto in vetoes for node in snapshot.nodes.among(veto.nodes)} == vetoed
