"""What differs between releases of the scheduler. The lab has none after 1.34, so those scores are worked by hand."""

from dataclasses import replace

import pytest

from plugins.module_utils._engine.cluster.node import decode_node
from plugins.module_utils._engine.cluster.taints import Taint, Toleration, tolerates
from plugins.module_utils._engine.cluster.version import Version, decode_version
from plugins.module_utils._engine.config.scheduler_config import read_scheduler_config
from plugins.module_utils._engine.scheduler.model import Scheduler
from plugins.module_utils._engine.scheduler.profile import SchedulerProfile
from plugins.module_utils._engine.sources.dumps import read_snapshot
from tests.builder import IMAGE, Cluster, anti_affinity, spread
from tests.policies import REQUIRED, TAINTS
from tests.unit.planner_runs import kept, moved, plan, snapshot_of

GKE = "gke.io/optimize-utilization-scheduler"
GPU = "nvidia.com/gpu"


def at(minor, cluster):
    return snapshot_of(cluster, Version(1, minor))


def lead(model, snapshot, first, second):
    """By how many points the waiting pod prefers the first node to the second."""
    (pod,) = snapshot.pending.values()
    ranking = model.rank(pod, snapshot.nodes.all)
    return ranking.best(snapshot.nodes[first].bit)[0] - ranking.best(snapshot.nodes[second].bit)[0]


def retiring(**shape):
    """Two pods have to leave `old`."""
    c = Cluster()
    c.node("old", taints=["retired=5:NoSchedule"])
    c.node("new")
    return c, c.deployment("web", on={"old": 2}, **shape)


@pytest.mark.parametrize(
    ("answer", "version"),
    [
        ({"gitVersion": "v1.33.5-eks-113cf36", "minor": "33+"}, "1.33"),
        ({"gitVersion": "v1.32.3+k3s1", "emulationMajor": "", "emulationMinor": ""}, "1.32"),
        ({"gitVersion": "v1.36.1-gke.1200", "emulationMajor": "1", "emulationMinor": "35"}, "1.35"),
        ({}, "None"),
    ],
)
def test_the_version_of_a_server(answer, version):
    assert str(decode_version(answer)) == version


def test_a_dump_has_the_version_of_its_scheduler_or_else_of_its_newest_kubelet(tmp_path):
    c = Cluster()
    for name, version in {"a": "v1.33.9", "b": "v1.35.0-gke.1", "c": "unknown"}.items():
        c.node(name)["status"]["nodeInfo"] = {"kubeletVersion": version}
    c.pod("web", on="a")
    assert read_snapshot(str(c.dump(tmp_path / "dump.json"))).version == (1, 35)

    pod = c.pod("kube-scheduler-a", on="a", namespace="kube-system", labels={"component": "kube-scheduler"})
    pod["metadata"]["annotations"] = {"kubernetes.io/config.source": "file"}
    pod["spec"]["containers"][0]["image"] = "example.test:5000/kube-scheduler:v1.36.2@sha256:19"
    assert read_snapshot(str(c.dump(tmp_path / "dump.json"))).version == (1, 36)


@pytest.mark.parametrize(("minor", "taken_for"), [(30, "1.31"), (31, None), (37, None), (38, "1.37")])
def test_a_version_that_we_do_not_know_gives_a_warning(minor, taken_for):
    warnings = Scheduler(at(minor, Cluster())).warnings

    assert [f"Kubernetes 1.{minor}" in text and f"as for {taken_for}" in text for text in warnings] == [True] * bool(
        taken_for
    )


# Listing a third resource takes the model off its short cut for the usual two. The nodes have none of it.
@pytest.mark.parametrize("balanced", [("cpu", "memory"), ("cpu", "memory", "ephemeral-storage")])
@pytest.mark.parametrize(("minor", "points"), [(35, 1 + 75 - 87), (36, 1 + 81 - 68), (38, 1 + 81 - 68)])
def test_from_1_36_on_a_pod_prefers_the_node_whose_balance_it_improves(minor, points, balanced):
    c = Cluster()
    c.nodes("lopsided", "even", cpu="16", memory="16Gi")
    c.pod("a", on="lopsided", cpu="12", memory="0")
    c.pod("b", on="even", cpu="6", memory="6Gi")
    c.pod("new", cpu="0", memory="4Gi")
    snapshot = at(minor, c)
    model = Scheduler(snapshot, {"default-scheduler": SchedulerProfile(balanced_resources=balanced)})

    # Fit gives (25 + 75) // 2 = 50 and (62 + 37) // 2 = 49. Balance goes from 62 to 75, and from 100 to 87.
    # Up to 1.35 that scores 75 and 87. Later it scores 50 + 63 // 2 = 81 and 50 + 37 // 2 = 68.
    assert lead(model, snapshot, "lopsided", "even") == points


@pytest.mark.parametrize(("minor", "points"), [(32, 25), (33, 0)])
def test_until_1_33_balance_also_draws_a_pod_without_requests(minor, points):
    c = Cluster()
    c.nodes("lopsided", "even", cpu="16", memory="16Gi")
    c.pod("a", on="lopsided", cpu="8", memory="0")
    c.pod("b", on="even", cpu="4", memory="4Gi")
    c.pod("new", cpu=None, memory=None)
    snapshot = at(minor, c)

    assert lead(Scheduler(snapshot), snapshot, "even", "lopsided") == points


@pytest.mark.parametrize(("minor", "scored"), [(31, 1000), (32, 1400)])
def test_until_1_32_a_sidecar_does_not_add_to_the_load_that_a_node_is_scored_by(minor, scored):
    c = Cluster()
    c.node("a")
    sidecar = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "400m"}}}
    c.pod("web", on="a", cpu="1", spec={"initContainers": [sidecar]})
    node = at(minor, c).nodes["a"]

    assert (node.requested["cpu"], node.scored["cpu"]) == (1400, scored)


@pytest.mark.parametrize(("minor", "points"), [(35, 0), (36, 48), (37, 24)])
def test_the_image_of_a_volume_counts_from_1_36_on(minor, points):
    c = Cluster()
    c.node("warm", images={"example.test/model:1": 1000 << 20})
    c.node("cold")
    c.pod("new", spec={"volumes": [{"name": "model", "image": {"reference": "example.test/model:1"}}]})
    snapshot = at(minor, c)

    # Half the nodes have it, so it counts as 500 MiB, on a scale from 23 to 1,000 or to 2,000.
    assert lead(Scheduler(snapshot), snapshot, "warm", "cold") == points


@pytest.mark.parametrize(
    ("minor", "containers", "moves"), [(33, "initContainers", 0), (33, "containers", 1), (34, "initContainers", 1)]
)
def test_a_pod_stays_if_the_scheduler_would_overlook_that_a_sidecar_has_its_host_port(minor, containers, moves):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.nodes("taken", "free")
    proxy = {"name": "proxy", "restartPolicy": "Always", "ports": [{"containerPort": 80, "hostPort": 80}]}
    if containers == "containers":
        del proxy["restartPolicy"]
    c.deployment("web", on={"old": 1, "taken": 1}, spec={containers: [proxy]})
    result = plan(at(minor, c), TAINTS)

    assert [move.placement.node for move in result.moves] == ["free"] * moves
    assert moves or "port 80 is in use" in kept(result)["cannot predict"]


def test_scores_follow_a_kubelet_that_pulls_and_removes_an_image():
    c = Cluster()
    warm, _ = c.nodes("warm", "cold")
    c.pod("new")
    snapshot = snapshot_of(c)
    model, leads = Scheduler(snapshot), []
    for images in ([], [{"names": [IMAGE], "sizeBytes": 660 << 20}], []):
        warm["status"]["images"] = images
        snapshot.put(decode_node(warm))
        leads.append(lead(model, snapshot, "warm", "cold"))

    assert leads == [0, 31, 0]


def test_the_profiles_of_openshift_are_read():
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    score = {"disabled": [{"name": "NodeResourcesBalancedAllocation"}], "enabled": [{"name": fit["name"], "weight": 5}]}
    nothing = {"disabled": [{"name": "*"}]}
    packing, unscored = (
        read_scheduler_config({"profiles": [profile]})["default-scheduler"]
        for profile in (
            {"pluginConfig": [fit], "plugins": {"score": score}},
            {"plugins": {"preScore": nothing, "score": nothing}},
        )
    )

    assert (packing.scoring, packing.weights["NodeResourcesFit"]) == ("MostAllocated", 5)
    assert not any(unscored.weights.values())


def test_a_configuration_may_name_the_plugins_of_newer_schedulers_and_need_not():
    plugins = {
        "multiPoint": {"enabled": [{"name": "NodeDeclaredFeatures"}, {"name": "GangScheduling"}]},
        "placementScore": {"enabled": [{"name": "PodGroupPodsCount", "weight": 1}]},
    }
    for config in (plugins, {"multiPoint": {"disabled": [{"name": "NodeDeclaredFeatures"}]}}):
        (profile,) = read_scheduler_config({"profiles": [{"plugins": config}]}).values()
        assert profile.weights == SchedulerProfile().weights


@pytest.mark.parametrize(
    ("feature", "of_pod", "of_container"),
    [
        ("RestartAllContainersOnContainerExits", {}, {"restartPolicyRules": [{"action": "RestartAllContainers"}]}),
        ("UserNamespacesHostNetworkSupport", {"hostNetwork": True, "hostUsers": False}, {}),
        ("VolumeBindMountOptions", {}, {"volumeMounts": [{"name": "data", "bindMountOptions": ["noexec"]}]}),
    ],
)
def test_a_pod_goes_only_to_a_node_that_declares_the_features_that_it_needs(feature, of_pod, of_container):
    c, web = retiring(spec=of_pod)
    web.template["spec"]["containers"][0] |= of_container
    stuck = plan(at(36, c), TAINTS)
    assert not stuck.moves
    assert f"new without the feature {feature}" in stuck.unresolved[0].reason

    c.node("newer", cpu="1")["status"]["declaredFeatures"] = [feature]
    assert moved(plan(at(36, c), TAINTS)) == {("web", "old", "newer"): 2}


def test_a_device_that_came_through_a_resource_claim_keeps_its_pod():
    c, web = retiring()
    web.pods[1]["status"]["extendedResourceClaimStatus"] = {"resourceClaimName": "web-gpu", "requestMappings": []}
    result = plan(at(36, c), TAINTS)

    assert [move.pod.name for move in result.moves] == [web.pods[0]["metadata"]["name"]]
    assert "resource claims" in kept(result)["cannot predict"]


@pytest.mark.parametrize(("minor", "listed", "doubted"), [(35, False, False), (36, False, True), (36, True, False)])
def test_from_1_36_on_no_node_is_called_short_of_a_device_that_none_lists(minor, listed, doubted):
    c = Cluster()
    c.node("a", resources={GPU: 1} if listed else None)
    c.pod("new")["spec"]["containers"][0]["resources"]["limits"] = {GPU: "1"}
    snapshot = at(minor, c)
    (pod,) = snapshot.pending.values()

    assert ("DeviceClass" in (Scheduler(snapshot).doubt(pod) or "")) == doubted


@pytest.mark.parametrize(
    ("stated", "granted", "pending", "held"),
    [(1, 3, None, 3000), (3, 1, "Deferred", 3000), (3, 1, "Infeasible", 1000), (2, 2, None, 2000)],
)
def test_a_pod_that_is_resized_as_a_whole_holds_what_the_scheduler_counts(stated, granted, pending, held):
    c = Cluster()
    c.node("a")
    status = c.pod("web", on="a", cpu=None, spec={"resources": {"requests": {"cpu": stated}}})["status"]
    status |= {"resources": {"requests": {"cpu": granted}}, "allocatedResources": {"cpu": granted}}
    status["conditions"] += [{"type": "PodResizePending", "status": "True", "reason": pending}] * bool(pending)
    snapshot = snapshot_of(c)
    (pod,) = snapshot.pods.values()

    assert snapshot.nodes["a"].requested["cpu"] == held
    assert snapshot.replacement(pod).spec.requests["cpu"] == 1000 * stated


@pytest.mark.parametrize(
    ("operator", "bound", "value", "tolerated"),
    [
        *(("Gt", "900", "950", True), ("Gt", "950", "950", False), ("Gt", "99", "100", True)),
        *(("Lt", "10", "9", True), ("Lt", "10", "10", False), ("Lt", "0", "-1", True)),
        *(("Gt", "1", "high", False), ("Gt", "1", "05", False), ("Lt", "1", "", False), ("Near", "1", "1", False)),
    ],
)
def test_a_toleration_may_compare_numbers(operator, bound, value, tolerated):
    assert tolerates([Toleration("sla", operator, bound, "")], Taint("sla", value, "NoSchedule")) == tolerated


@pytest.mark.parametrize(("operator", "bound", "moves"), [("Gt", "4", 0), ("Gt", "5", 2), ("Near", "5", 0)])
def test_a_pod_stays_on_a_taint_that_it_tolerates_or_may_tolerate(operator, bound, moves):
    c, _ = retiring(spec={"tolerations": [{"key": "retired", "operator": operator, "value": bound}]})

    assert len(plan(c, TAINTS).moves) == moves


def with_new_term():
    spec = anti_affinity("other")
    spec["affinity"]["podAntiAffinity"][REQUIRED][0]["maxPerDomain"] = 2
    return spec


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        ({"schedulingGroup": {"podGroupName": "web"}}, "together with other pods (schedulingGroup)"),
        ({"workloadRef": {"name": "web", "podGroup": "all"}}, "together with other pods (workloadRef)"),
        ({"placementHints": ["rack"]}, "the field placementHints"),
        ({"affinity": {"rackAffinity": {"rack": "a"}}}, "the field affinity.rackAffinity"),
        (with_new_term(), "the field affinity.podAntiAffinity.maxPerDomain"),
        (spread("web", hard=False, maxDomains=2), "the field topologySpreadConstraints.maxDomains"),
        ({"hostnameOverride": "web", "schedulingGroup": None, **anti_affinity("other")}, None),
    ],
)
def test_a_field_that_we_do_not_model_keeps_the_pod(spec, why):
    result = plan(retiring(spec=spec)[0], TAINTS)

    assert len(result.moves) == (0 if why else 2)
    assert not why or why in kept(result)["cannot predict"]


def test_a_gang_member_stays_although_its_sibling_and_its_template_name_no_gang():
    c, web = retiring()
    web.pods[1]["spec"] = web.pods[1]["spec"] | {"schedulingGroup": {"podGroupName": "web"}}

    assert [move.pod.name for move in plan(c, TAINTS).moves] == [web.pods[0]["metadata"]["name"]]


def test_the_scheduler_of_gke_is_taken_to_pack_unless_it_is_described():
    c = Cluster()
    c.nodes("busy", "idle")
    c.pod("other", on="busy", cpu="2", memory="8Gi")
    assert Scheduler(snapshot_of(c)).warnings == []
    c.pod("new", spec={"schedulerName": GKE})
    snapshot = snapshot_of(c)
    inferred = Scheduler(snapshot)
    described = Scheduler(snapshot, read_scheduler_config({"profiles": [{"schedulerName": GKE}]}))

    assert lead(inferred, snapshot, "busy", "idle") > 0 > lead(described, snapshot, "busy", "idle")
    assert (["we infer" in warning for warning in inferred.warnings], described.warnings) == ([True], [])
    (pod,) = snapshot.pending.values()
    assert not inferred.doubt(pod)
    assert inferred.doubt(replace(pod, spec=replace(pod.spec, scheduler="gke.io/other")))
