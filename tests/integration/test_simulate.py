"""k8s_simulate's answers, judged by what the real cluster does."""

import contextlib
import re
from collections import Counter
from itertools import cycle

import yaml

from plugins.module_utils._engine.audit.command import qos_audit
from plugins.module_utils._engine.what_if.command import simulate
from plugins.modules import k8s_qos_audit, k8s_simulate
from tests.builder import ZONE, Cluster
from tests.integration.draining import defaults, run_drain
from tests.integration.what_ifs import FIRST_SHAPED, SHAPES, PreemptedQuota, agrees, predict_and_change, ranges, waiting
from tests.lab.binaries import CHECKOUT
from tests.lab.everyday import Pool, cluster_of
from tests.lab.operators import CloudNativePG, Job, Longhorn, Rook, operate
from tests.lab.operators.everyday import CONTROL_PLANE, WORKERS, with_operators
from tests.lab.pods import PODS, is_waiting, node_of, path_of
from tests.lab.usage import amount
from tests.lab.waiting import wait_until
from tests.unit.simulating import options, removable, shop

# One case of each kind, and of each shape. On a busy machine the real outcome of a preempted pod's quota varies, so
# that shape is judged only in the benchmark, which counts the cases that disagree.
SHAPED = range(FIRST_SHAPED, FIRST_SHAPED + len(SHAPES))
SEEDS = [*range(5), *(seed for seed in SHAPED if SHAPES[seed % len(SHAPES)] is not PreemptedQuota)]


def test_the_real_scheduler_leaves_as_many_pods_pending_as_predicted(lab):
    answers = predict_and_change(lab, SEEDS)

    predicted = {case.name: ranges(answer) for case, answer in answers.items()}
    assert ((0, 0), (0, 0)) in predicted.values()
    for counts in zip(*predicted.values(), strict=True):
        assert any(0 < fewest == most for fewest, most in counts)

    def differences():
        real = waiting(lab)
        return real and {name: (own, real[name]) for name, own in predicted.items() if not agrees(own, real[name])}

    with contextlib.suppress(TimeoutError):
        wait_until(lambda: differences() == {}, "the predicted numbers", 60, every=0.5)
    assert differences() == {}


def test_a_drain_really_empties_the_nodes_that_shrink_returns(lab):
    lab.load(cluster_of([Pool("node", [0.55, 0.5, 0.45, 0.4, 0.3, 0.25], apps=24)]))
    lifted = {"delete_emptydir_data": True}
    answer = simulate(options(kubeconfig=str(lab.kubeconfig), shrink=True, allow_downtime=True, **lifted))
    names = removable(answer)
    assert len(names) >= 2

    with lab.witness() as seen:
        result = run_drain(lab, *names, allow_downtime=True, delete=lifted | {"ignore_daemonsets": True})

    assert not result["failed"], result["msg"]
    assert {pod["metadata"]["ownerReferences"][0]["kind"] for pod in lab.list(PODS) if node_of(pod) in names} == {
        "DaemonSet"
    }
    assert (seen.pending, seen.outages) == ([], set())
    assert len(seen.evicted) >= len(answer["moves"])


def everyday_in_zones():
    """Each of its workers holds local data, so it gets six more, with apps, operators' pods and a Job."""
    c, operators = with_operators()
    more = [f"worker-{number}" for number in range(6, 12)]
    c.nodes(*more, cpu="8", memory="32Gi")
    zones = dict(zip((*WORKERS, *more), cycle("abc"))) | {CONTROL_PLANE: "a"}
    for node in (raw["metadata"] for raw in c.objects if raw["kind"] == "Node"):
        node["labels"][ZONE] = zones[node["name"]]
    c.daemonset("exporter", dict.fromkeys(more, 1), namespace="monitoring")
    for name in ("search", "render"):
        c.deployment(name, dict.fromkeys(more, 1), namespace="shop", cpu="3")
    operators += [Longhorn(c, more), CloudNativePG(c, more, "orders", "orders"), Job(c, more, "export")]
    return c, operators, zones


def delete_nodes(lab, names):
    for name in names:
        lab.delete(f"/api/v1/nodes/{name}")
    for pod in lab.list(PODS):
        if node_of(pod) in names:
            lab.delete(path_of(pod), {"gracePeriodSeconds": 0})


def hardest_to_lose(lab, zones):
    """The zone that leaves the workers the least cpu, and among equals the one whose pods request the most."""
    cores, requested = Counter(), Counter()
    for node in lab.list("/api/v1/nodes"):
        if (name := node["metadata"]["name"]) in zones and name != CONTROL_PLANE:
            cores[zones[name]] += amount(node["status"]["allocatable"]["cpu"])
    for pod in lab.list(PODS):
        for container in pod["spec"]["containers"]:
            requested[zones.get(node_of(pod))] += amount(container["resources"].get("requests", {}).get("cpu", "0"))
    return max(cores, key=lambda zone: (cores[zone], requested[zone]))


def test_a_cluster_with_operators_shrinks_and_the_rest_survives_a_zone(lab):
    """Room is all that shrink can keep: zone a has the only control-plane node, and b two of three disks of Redis."""
    c, operators, zones = everyday_in_zones()
    with operate(lab, c, *operators) as running:
        question = {"shrink": True, "tolerate": ["zone"], "delete_emptydir_data": True, "max_rows": 0}
        answer = simulate(options(kubeconfig=str(lab.kubeconfig), **question))
        names = removable(answer)
        assert 2 <= len(names) < 6
        assert not set(names) & {CONTROL_PLANE, *WORKERS}

        result = run_drain(lab, *names, delete={"ignore_daemonsets": True, "delete_emptydir_data": True})

        assert not result["failed"], result["msg"]
        assert {move["namespace"] for move in result["moves"]} == {"shop", "orders", "batch", "longhorn-system"}
        left = {pod["metadata"]["ownerReferences"][0]["kind"] for pod in lab.list(PODS) if node_of(pod) in names}
        assert (left, running.harm) == ({"DaemonSet"}, [])

        assert [loss["name"] for loss in answer["losses"] if loss["survives"]] == ["c"]
        assert all(pod["tied"] for loss in answer["losses"] for pod in loss["pods"])
        zone = hardest_to_lose(lab, {node: zone for node, zone in zones.items() if node not in names})

        # These stand-ins know nothing of a node that is deleted.
        for operator in operators:
            operator.paused = isinstance(operator, Longhorn | Rook)
        delete_nodes(lab, [*names, *(node for node in zones if zones[node] == zone and node not in names)])

        [loss] = [loss for loss in answer["losses"] if loss["name"] == zone]
        tied = Counter(pod["namespace"] for pod in loss["pods"] if pod["tied"] and "waits until" not in pod["reason"])

        def only_tied_pods_wait():
            lab.settle()
            pods = (pod["metadata"] for pod in lab.list(PODS) if is_waiting(pod))
            return Counter(pod["namespace"] for pod in pods if "crashcollector" not in pod["name"]) == tied

        wait_until(only_tied_pods_wait, f"Pending pods only where they are tied to the zone: {tied}", 60, every=0.5)
        placed = sum(lab.placement().values(), Counter())
        assert [count for name, count in placed.items() if name.endswith(("search", "render"))] == [6, 6]


def test_the_audit_finds_a_budget_that_a_job_has_broken_and_its_remedy_works(lab):
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("web", on={"a": 1, "b": 1}, labels={"team": "shop"})
    c.job("migrate", on={"a": 1}, labels={"team": "shop"})
    c.budget("shop", max_unavailable=1, selector={"team": "shop"})
    lab.load(c)

    def findings():
        return qos_audit(
            defaults(k8s_qos_audit.ARGUMENT_SPEC) | {"kubeconfig": str(lab.kubeconfig), "checks": ["broken-budget"]}
        )["findings"]

    wait_until(findings, "the finding")
    assert "Give it a number in minAvailable" in findings()[0]["remedy"]
    lab.patch(
        "/apis/policy/v1/namespaces/default/poddisruptionbudgets/shop",
        {"spec": {"maxUnavailable": None, "minAvailable": 1}},
    )
    wait_until(lambda: not findings(), "the end of the finding")


def test_a_reader_runs_the_examples_and_the_gate_fails_once_a_zone_cannot_be_lost(lab, tmp_path):
    lab.load(shop())
    lab.kubectl("apply", "-f", CHECKOUT / "examples/rbac/reader.yml")
    reader = {"KUBECONFIG": lab.kubeconfig_for(lab.token_for("kube-system/evenkeel-reader"))}
    [gate] = re.findall(r"```yaml\n(# survive.yml\n[^`]*)```", (CHECKOUT / "docs/simulate.md").read_text())
    (tmp_path / "survive.yml").write_text(gate)
    [play] = yaml.safe_load(gate)
    play["tasks"] += yaml.safe_load(k8s_simulate.EXAMPLES.replace("shrink.html", str(tmp_path / "shrink.html")))
    (tmp_path / "examples.yml").write_text(yaml.safe_dump([play]))

    with lab.witness() as seen:
        run = lab.playbook(str(tmp_path / "examples.yml"), env=reader)

    assert run.returncode == 0, run.output
    assert "WARNING" not in run.output
    assert "Nodes that can go" in run.output
    assert "Nodes that can go" in (tmp_path / "shrink.html").read_text()
    assert not seen.writes

    lab.kubectl("scale", "-n", "shop", "deployment/web", "--replicas=14")
    lab.settle()
    run = lab.playbook(str(tmp_path / "survive.yml"), env=reader)
    assert (run.returncode, "does not survive the loss of a" in run.output) == (2, True), run.output
