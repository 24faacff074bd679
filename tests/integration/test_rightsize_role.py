"""The role rightsize, with a real Prometheus."""

import json

from tests.builder import Cluster
from tests.integration.backfill import History
from tests.integration.test_molecule import molecule
from tests.lab.binaries import CHECKOUT
from tests.lab.usage import amount
from tests.unit.auditing import autoscaler

CORES = {"busy": 1.2, "calm": 0.1, "quiet": 0.1}


def misleading_cluster():
    """Every node has 38% of its cpu requested, and `a` uses 90%."""
    c, past = Cluster(), History()
    for node, (name, cores) in zip("abc", CORES.items(), strict=True):
        c.node(node)
        c.deployment(name, on={node: 3}, cpu="500m")
        past.container(f"{name}-5d9c7b6f4d-x2x7q", "app", (26.5, 0), cpu=cores, memory=100)
    return c, past


def cores_in_use(lab):
    return {node: sum(CORES[name] * pods for name, pods in held.items()) for node, held in lab.placement().items()}


def test_true_requests_leave_no_node_hot(lab, tmp_path):
    c, past = misleading_cluster()
    lab.kubelet.start_delay = lab.kubelet.stop_delay = 0.05
    lab.load(c)
    lab.serve_metrics({name: {"cpu": f"{round(1000 * cores)}m"} for name, cores in CORES.items()})
    assert max(cores_in_use(lab).values()) > 0.85 * 4

    with past.served(tmp_path) as url:
        with lab.witness() as looking:
            variables = {"rightsize_prometheus": {"url": url}, "rightsize_report_dir": tmp_path}
            shown = lab.playbook("evenkeel.k8s.rightsize", extra_vars=variables)
        with lab.witness() as seen:
            assert molecule(lab, tmp_path, "rightsize", EVENKEEL_LAB_PROMETHEUS=url) == 3

    assert (shown.returncode, looking.writes) == (0, [])
    in_the_manual = (CHECKOUT / "docs/rightsize.md").read_text().split("```text\n")[1].split("```")[0]
    assert in_the_manual in shown.output, shown.output
    assert "500m -&gt; 1200m" in (tmp_path / "localhost/rightsize.html").read_text()
    assert len(json.loads((tmp_path / "localhost/rightsize.json").read_text())["audit"]["suggestions"]) == 6
    lab.settle()
    requests = {
        (pod["metadata"]["labels"]["app"], amount(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]))
        for pod in lab.list("/api/v1/pods")
    }
    assert {(name, round(cores, 3)) for name, cores in requests} == set(CORES.items())
    assert max(cores_in_use(lab).values()) < 0.5 * 4
    assert set(seen.fewest_ready.values()) <= {2, 3}


def test_the_playbook_writes_patches_from_a_dump(lab, tmp_path):
    c, past = misleading_cluster()
    autoscaler(c, "another", "cpu")
    variables = {"rightsize_snapshot": c.dump(tmp_path / "dump.json"), "rightsize_output_dir": tmp_path / "out"}

    with past.served(tmp_path) as url:
        run = lab.playbook("evenkeel.k8s.rightsize", extra_vars=variables | {"audit_prometheus": {"url": url}})

    assert "3 workloads: 3 written." in run.output
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == [f"default_deployment_{n}.yaml" for n in CORES]


def test_the_rebalance_leaves_out_what_either_role_leaves_out(lab, tmp_path):
    c = Cluster()
    c.node("old", taints=["retired=yes:NoSchedule"])
    c.nodes("new-1", "new-2")
    for namespace in ("pay", "mail", "blog"):
        c.deployment("web", on={"old": 2}, namespace=namespace)
    lab.load(c)
    inventory = tmp_path / "hosts.json"
    inventory.write_text(json.dumps({"all": {"hosts": {"lab": {"rebalance_exclude_namespaces": ["pay"]}}}}))
    variables = {"rightsize_apply": "true", "rightsize_exclude_namespaces": "mail"}

    run = lab.playbook("evenkeel.k8s.rightsize", "--check", "-i", str(inventory), extra_vars=variables)

    assert "Would evict 2 pods" in run.output
    assert "blog/web" in run.output

    typos = dict.fromkeys(("rightsize_exclude_namespace", "rebalance_exclude_namespace"), "mail")
    refused = lab.playbook("evenkeel.k8s.rightsize", extra_vars={"rightsize_apply": True} | typos)
    assert all(f"Did you mean {typo}s?" in refused.output for typo in typos)
    assert "Audit the workloads" not in refused.output


def test_a_closing_rebalance_that_fails_is_no_success(lab, tmp_path):
    lab.load(misleading_cluster()[0])
    variables = {"rightsize_apply": True, "rightsize_report_dir": tmp_path, "rebalance_policy_file": tmp_path / "gone"}

    run = lab.playbook("evenkeel.k8s.rightsize", extra_vars=variables)

    assert run.returncode == 2
    [failure] = json.loads((tmp_path / "localhost/rightsize.json").read_text())["failures"]
    assert str(tmp_path / "gone") in failure
    metrics = (tmp_path / "localhost/rightsize.prom").read_text()
    assert 'evenkeel_last_run_success{dry_run="false",cluster="localhost",role="rightsize"} 0\n' in metrics
    assert "evenkeel_last_success_timestamp_seconds" not in metrics
