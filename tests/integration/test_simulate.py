"""k8s_simulate's answers, judged by what the real cluster does."""

import re

import yaml

from plugins.module_utils._engine.what_if.command import simulate
from plugins.modules import k8s_simulate
from tests.integration.draining import run_drain
from tests.integration.what_ifs import pending, pending_range, predict_and_change
from tests.lab.binaries import CHECKOUT
from tests.lab.everyday import Pool, cluster_of
from tests.lab.pods import PODS, node_of
from tests.lab.waiting import wait_until
from tests.unit.simulating import options, removable, shop

# One case of each kind.
SEEDS = range(5)


def test_the_real_scheduler_leaves_as_many_pods_pending_as_predicted(lab):
    answers = predict_and_change(lab, SEEDS)

    predicted = {case.name: pending_range(answer) for case, answer in answers.items()}
    assert (0, 0) in predicted.values()
    assert any(0 < fewest == most for fewest, most in predicted.values())

    def agrees():
        real = pending(lab)
        return real is not None and all(fewest <= real[name] <= most for name, (fewest, most) in predicted.items())

    wait_until(agrees, f"these numbers of Pending pods: {predicted}", 60, every=0.5)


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
