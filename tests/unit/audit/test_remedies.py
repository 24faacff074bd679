"""Following the remedy of each check ends its finding, and remedies fit whoever manages a workload."""

import re

import pytest
import yaml

from plugins.module_utils._engine.audit.checks import CHECKS
from plugins.module_utils._engine.audit.checks.availability import replicas_on_one_node
from plugins.module_utils._engine.cluster.scope import Scope
from plugins.module_utils._engine.rebalance.command import deschedule
from plugins.module_utils._engine.sizing.subjects import find_subjects
from tests.builder import HOSTNAME, ZONE
from tests.policies import options
from tests.unit.auditing import Audited, container, kill_for_memory, limit_range, measure
from tests.unit.planner_runs import snapshot_of

BOTH = {"a": 1, "b": 1}
ROOMY = {"memory": "1Gi", "limits": {"memory": "1Gi"}}


def web(c, on=BOTH, budget=None, use=None, killed=False, service=False, probed=False, defaults=None, **shape):
    """A workload without a finding, unless an argument gives it one."""
    made = c.deployment("web", on=on, **{"limits": {"memory": "64Mi"}} | shape)
    for name, rule in ({"web": {"max_unavailable": 1}} if budget is None else budget).items():
        c.budget(name, **{"selector": {"app": "web"}} | rule)
    c.budget("other", max_unavailable=1)
    c.deployment("other", on=BOTH, limits={"memory": "64Mi"})
    if use:
        measure(c, made.pods[0], **use)
    for pod in made.pods if "resources" in made.template["spec"] else ():
        pod["status"]["qosClass"] = "BestEffort"  # as some releases read an empty one
    if service:
        c.service("web")
    for pod in made.pods if probed else ():
        pod["spec"]["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 80}}
    if killed:
        kill_for_memory(made.pods[0])
    if defaults:
        limit_range(c, **defaults)


def scratch(**empty_dir):
    return {"volumes": [{"name": "tmp", "emptyDir": empty_dir}]}


BUSY, IDLE = {"cpu": "1", "memory": "60Mi"}, {"cpu": "80m", "memory": "40Mi"}
UNSET = {"cpu": None, "memory": None, "limits": None}
TWO_BUDGETS = {"web": {"max_unavailable": 1}, "again": {"min_available": 1}}
# The check, a workload that fails it, the words of its remedy, and the change that those words ask for.
REMEDIES = [
    ("oom-killed", {"killed": True}, "Raise its memory request and limit", ROOMY | {"killed": False}),
    ("memory-near-limit", {"use": BUSY}, "Raise the memory limit", {"limits": {"memory": "128Mi"}}),
    ("use-above-request", {"use": BUSY}, "Raise the request", {"cpu": "1"}),
    ("high-priority-weak-qos", UNSET | {"priority": 1000}, "Set cpu and memory requests", {"cpu": 1, "memory": "1Gi"}),
    ("missing-requests", {"cpu": None}, "Set resources.requests", {"cpu": "100m"}),
    ("missing-requests", {"spec": {"resources": {}}}, "Remove resources: {}", {"spec": None}),
    ("missing-memory-limit", {"limits": None}, "Set resources.limits.memory", {"limits": {"memory": "64Mi"}}),
    ("limit-far-above-request", {"limits": {"memory": "1Gi"}}, "Raise the request", {"memory": "512Mi"}),
    ("limit-far-above-request", {"limits": {"memory": "1Gi"}}, "lower the limit", {"limits": {"memory": "128Mi"}}),
    (
        "predates-limit-range",
        {"limits": None, "defaults": {"default": {"memory": "128Mi"}}},
        "set its own values",
        {"limits": {"memory": "64Mi"}},
    ),
    ("unbounded-empty-dir", {"spec": scratch()}, "Set emptyDir.sizeLimit", {"spec": scratch(sizeLimit="1Gi")}),
    ("unbounded-empty-dir", {"spec": scratch(medium="Memory"), "limits": None}, "a memory limit on each", ROOMY),
    (
        "unbounded-ephemeral-storage",
        {},
        "Set resources.limits.ephemeral-storage",
        {"limits": {"memory": "64Mi", "ephemeral-storage": "1Gi"}},
    ),
    ("overcommitted-node", {"memory": "5Gi", "limits": {"memory": "17Gi"}}, "closer", {"limits": {"memory": "8Gi"}}),
    ("overcommitted-node", {"on": {"a": 2}, "cpu": "3"}, "Move pods off it", {"on": BOTH}),
    ("missing-budget", {"budget": {}}, "Add one with maxUnavailable: 1", {"budget": {"web": {"max_unavailable": 1}}}),
    ("unreadable-annotation", {"annotations": {"evenkeel/window": "nights"}}, "Mend or remove", {"annotations": None}),
    ("restricted-by-team", {"annotations": {"evenkeel/exclude": "true"}}, "to remove that", {"annotations": None}),
    ("restricted-by-team", {"annotations": {"evenkeel/window": "01:00-03:00 UTC"}}, "window", {"annotations": None}),
    ("missing-readiness-probe", {"service": True}, "Add a readinessProbe", {"probed": True}),
    ("overlapping-budgets", {"budget": TWO_BUDGETS}, "Keep one", {"budget": None}),
    ("blocking-budget", {"on": {"a": 1}, "budget": {"web": {"min_available": 1}}}, "or add a replica.", {"on": BOTH}),
    ("blocking-budget", {"on": {"a": 1}, "budget": {"web": {"min_available": 1}}}, "Delete the", {"budget": {}}),
    (
        "blocking-budget",
        {"on": {"a": 1}, "budget": {"web": {"max_unavailable": 0}}},
        "add a replica and give it minAvailable: 1 instead",
        {"on": BOTH, "budget": {"web": {"min_available": 1}}},
    ),
    (
        "ineffective-budget",
        {"on": {"a": 1}, "budget": {"web": {"min_available": 0}}},
        "Run a second replica, and give the budget minAvailable: 1",
        {"on": BOTH, "budget": {"web": {"min_available": 1}}},
    ),
    (
        "unused-budget",
        {"budget": {"web": {"max_unavailable": 1, "selector": {"app": "wbe"}}}},
        "Make the selector match",
        {"budget": None},
    ),
]
FOLLOWED_BELOW = {"use-below-request", "released-pod", "missing-readiness-gate"}
FOLLOWED_WITH_THE_GROUPS = {"fragile-group", "broken-budget"}  # in test_groups.py, and on the lab in test_simulate.py
FOLLOWED_ON_THE_LAB = {"replicas-on-one-node", "replicas-in-one-zone"}


@pytest.fixture
def c(tmp_path):
    return Audited(tmp_path)


def own(raw, kind, name):
    raw["metadata"]["ownerReferences"] = [
        {"apiVersion": "example.test/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    ]


def findings(folder, **given):
    web(c := Audited(folder), **given)
    return {finding["id"]: finding for finding in c.audit("all")["findings"]}


def test_every_check_has_a_remedy_that_is_followed():
    elsewhere = FOLLOWED_BELOW | FOLLOWED_WITH_THE_GROUPS | FOLLOWED_ON_THE_LAB
    assert {check for check, *_ in REMEDIES} | elsewhere == set(CHECKS)


@pytest.mark.parametrize(("check", "faulty", "words", "change"), REMEDIES, ids=[row[0] for row in REMEDIES])
def test_a_remedy_ends_its_finding_and_makes_no_other(tmp_path, check, faulty, words, change):
    before, after = findings(tmp_path, **faulty), findings(tmp_path, **faulty | change)

    assert any(words in f["remedy"] for f in before.values() if f["check"] == check)
    assert [name for name in after if name.startswith(f"{check}:") and "other" not in name] == []
    assert after.keys() <= before.keys()


def test_an_idle_workload_is_first_sent_for_its_history_and_a_lower_request_ends_the_finding(tmp_path):
    name = "use-below-request:default/Deployment/web"

    assert "Audit with the prometheus option" in findings(tmp_path, cpu="2", use=IDLE)[name]["remedy"]
    assert name not in findings(tmp_path, cpu="100m", use=IDLE)


@pytest.mark.parametrize("kind", ["deployment", "daemonset"])
@pytest.mark.parametrize("rule", [{"max_unavailable": 0}, {"min_available": "100%"}, {"min_available": 5}])
def test_the_remedy_for_a_blocking_budget_lets_one_pod_go(c, kind, rule):
    getattr(c, kind)("web", on={"a": 2, "b": 1})
    budget = c.budget("web", **rule)
    advised = re.search(r"Give the budget (.*?) instead", c.found("blocking-budget")["web"]["remedy"])[1]

    budget["spec"] = {"selector": budget["spec"]["selector"], **yaml.safe_load(advised)}

    assert not [check for check in c.audit()["summary"]["by_check"] if "budget" in check]
    assert budget["status"]["disruptionsAllowed"] == 1


def test_the_run_that_is_advised_for_a_released_pod_clears_it_and_moves_nothing_else(c):
    c.deployment("stacked", on={"a": 4})
    metadata = c.deployment("web", on={"a": 1, "b": 1}, replicas=1).pods[0]["metadata"]
    metadata["annotations"] = {"evenkeel/released": metadata["labels"].pop("pod-template-hash")}
    metadata["ownerReferences"][0]["controller"] = False
    (finding,) = c.found("released-pod").values()
    advised = yaml.safe_load(re.search(r"run the rebalance with (.*?),", finding["remedy"])[1])

    result = deschedule(options(snapshot=str(c.file), **advised), check_mode=True)

    assert (result["moves"], "Would clear 1 pod" in result["msg"]) == ([], True)


@pytest.mark.parametrize("check", ["missing-requests", "missing-memory-limit"])
def test_a_container_that_a_webhook_injects_is_not_sought_in_the_template(c, check):
    for pod in c.deployment("meshed", on=BOTH, limits={"memory": "64Mi"}).pods:
        pod["spec"]["containers"].append(container("proxy"))
    c.deployment("plain", on=BOTH, cpu=None)

    remedies = {name: finding["remedy"] for name, finding in c.found(check).items()}

    assert remedies["meshed"].endswith("The template lacks proxy: set that in the webhook that injects it.")
    assert "webhook" not in remedies["plain"]


def test_pinned_replicas_get_a_remedy_that_spreads_them_once_another_node_can_take_them(c):
    c.node("ssd-1", labels={"disk": "ssd"})
    c.deployment("web", on={"ssd-1": 2}, spec={"nodeSelector": {"disk": "ssd"}})
    assert "Add one that can" in c.found("replicas-on-one-node")["web"]["remedy"]

    c.node("ssd-2", labels={"disk": "ssd"})

    assert f"spread constraint on {HOSTNAME}" in c.found("replicas-on-one-node")["web"]["remedy"]


def test_an_operators_budget_is_named_as_such(c):
    own(c.pod("manager", "a"), "InstanceManager", "manager")
    c.deployment("web", on={"a": 1})
    for name in ("manager", "web"):
        c.budget(name, min_available=1)

    found = c.found("blocking-budget")

    assert {name: f["severity"] for name, f in found.items()} == {"manager": "warning", "web": "critical"}
    assert "an operator (InstanceManager/manager)" in found["manager"]["evidence"]
    assert {name: "add a replica" in f["remedy"] for name, f in found.items()} == {"manager": False, "web": True}


@pytest.mark.parametrize("rule", [{"min_available": 0}, {"min_available": "0%"}, {"max_unavailable": "67%"}])
def test_a_budget_that_protects_nothing_and_its_remedy(c, rule):
    c.deployment("web", on={"a": 2, "b": 1})
    budget = c.budget("web", **rule)
    assert "Give it minAvailable: 2 instead" in c.found("ineffective-budget")["web"]["remedy"]

    budget["spec"] = {"selector": budget["spec"]["selector"], "minAvailable": 2}

    assert not [check for check in c.audit()["summary"]["by_check"] if "budget" in check]


def test_a_budget_that_selects_no_pod(c):
    c.deployment("web", on={"a": 1})
    c.pod("waiting")
    for name in ("web", "wbe", "waiting"):
        c.budget(name, max_unavailable=1)

    assert [f["id"] for f in c.audit("unused-budget", "ineffective-budget")["findings"]] == [
        "unused-budget:default/PodDisruptionBudget/wbe"
    ]


def test_a_remedy_names_the_place_where_it_can_be_made(c):
    own(c.statefulset("db", on={"a": 2}).owner, "Postgres", "main")
    c.deployment("pinned", on={"a": 2}, spec={"nodeSelector": {"kubernetes.io/hostname": "a"}})
    c.deployment("dns", on={"a": 2}, priority=2_000_000_000)

    remedies = {name: f["remedy"] for name, f in c.found("replicas-on-one-node").items()}

    assert "in Postgres/main: its operator would undo" in remedies["db"]
    assert remedies["pinned"].startswith("No other node can take its pods")
    assert "The rollout that follows spreads the pods" in remedies["dns"]
    assert "Make the change in Postgres/main" in c.found("missing-memory-limit")["db"]["remedy"]
    assert "Make the change" not in c.found("missing-memory-limit")["pinned"]["remedy"]


def test_no_constraint_is_advised_where_volumes_tie_the_pods(c):
    c.nodes("x1", "x2", zone="x")
    c.node("y1", labels={ZONE: "y"})
    c.volume("data", zone="x", access="ReadWriteMany")
    volumes = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    c.deployment("db", on={"x1": 1, "x2": 1}, spec=volumes)

    assert c.found("replicas-in-one-zone")["db"]["remedy"].startswith("Its volumes tie every pod to this zone")


def test_no_spread_is_advised_for_pods_whose_volumes_may_not_be_listed(c):
    volumes = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    c.deployment("db", on={"a": 2}, spec=volumes)
    snapshot = snapshot_of(c)
    snapshot.denied.add("PersistentVolume")

    problem = replicas_on_one_node(*find_subjects(snapshot, Scope()))

    assert problem.remedy.startswith("Its volumes could not be read")


@pytest.mark.parametrize("amount", [1, "abc"])
def test_a_budget_on_the_primary_alone_can_spare_no_pod(c, amount):
    c.statefulset("db", on={"a": 2, "b": 1}).pods[-1]["metadata"]["labels"]["role"] = "primary"
    spec = {"selector": {"matchLabels": {"role": "primary"}}, "minAvailable": amount}
    c.add({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "primary"}, "spec": spec})

    assert f"has minAvailable {amount}, of 1 in all" in c.found("blocking-budget")["db"]["evidence"]


def test_an_empty_dir_on_disk_is_a_finding_only_on_request(c):
    for name, empty_dir in (("disk", {}), ("memory", {"medium": "Memory"})):
        c.pod(name, "a", spec={"volumes": [{"name": "tmp", "emptyDir": empty_dir}]})

    assert c.audit()["summary"]["by_check"]["unbounded-empty-dir"] == 1
    assert c.found("unbounded-empty-dir").keys() == {"disk", "memory"}


def test_a_load_balancer_that_targets_pods_needs_a_readiness_gate_and_the_label_ends_that(c):
    for name, targets in {"direct": "ip", "gated": "ip", "by-node": "instance"}.items():
        pod = c.deployment(name, on={"a": 1}).pods[0]
        annotations = {"service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": targets}
        c.service(name)["metadata"]["annotations"] = annotations
        if name == "gated":
            pod["status"]["conditions"].append({"type": "target-health.elbv2.k8s.aws/web", "status": "True"})

    found = c.found("missing-readiness-gate")

    assert list(found) == ["direct"]
    assert "elbv2.k8s.aws/pod-readiness-gate-inject=enabled" in found["direct"]["remedy"]
    c.namespace("default", labels={"elbv2.k8s.aws/pod-readiness-gate-inject": "enabled"})
    assert not c.found("missing-readiness-gate")
