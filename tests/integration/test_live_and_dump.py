"""A module answers from a live cluster as it does from a dump of that cluster."""

import importlib

import pytest

from plugins.module_utils._engine.api.resources import RESOURCES
from plugins.module_utils._engine.sources.kinds import DUMP_COMMAND, GROUP_KINDS
from tests.builder import Cluster
from tests.lab.binaries import CHECKOUT

QUESTIONS = {
    "k8s_qos_audit": {},
    "k8s_node_utilization": {},
    "k8s_simulate": {"shrink": True},
    "k8s_deschedule": {"surge": True},
    "k8s_drain": {"name": ["a-1"]},
}
# These tell where and when the answer was made.
OF_THE_SOURCE = {"server", "cluster", "invocation"}


def shop():
    """Each answer about it depends on a kind beyond pods and their owners."""
    c = Cluster()
    c.nodes("a-1", "a-2", zone="a")
    c.node("b-1", zone="b")
    c.statefulset("db", on={"a-1": 1, "a-2": 1}, claim="data")
    c.deployment("web", on={"a-1": 3}, cpu="700m")
    c.deployment("admin", on={"a-1": 1}, cpu="500m", priority=100)
    c.daemonset("agent", on={"a-1": 1, "a-2": 1, "b-1": 1}, namespace="kube-system")
    c.service("web")
    c.budget("web", max_unavailable=1)
    c.network_policy("web")
    c.limit_range(maximum={"cpu": "2"})
    c.quota({"pods": 20})
    return c


def answer(lab, module, **source):
    result = lab.module(module, QUESTIONS[module] | source, check=True).result
    assert "summary" in result, result
    return {key: value for key, value in result.items() if key not in OF_THE_SOURCE}


def test_every_module_that_takes_a_snapshot_is_asked():
    names = [path.stem for path in (CHECKOUT / "plugins/modules").glob("k8s_*.py")]
    specs = {name: importlib.import_module(f"plugins.modules.{name}").ARGUMENT_SPEC for name in names}
    assert {name for name, spec in specs.items() if "snapshot" in spec} == QUESTIONS.keys()


def test_the_answer_from_a_dump_is_the_live_one(lab, tmp_path):
    lab.load(shop())
    (tmp_path / "dump.json").write_text(lab.kubectl(*DUMP_COMMAND.split()[1:]))

    for module in QUESTIONS:
        assert answer(lab, module) == answer(lab, module, snapshot=str(tmp_path / "dump.json")), module


@pytest.mark.parametrize("module", ["k8s_qos_audit", "k8s_node_utilization"])
def test_an_account_that_may_not_list_volumes_gets_an_answer_that_says_so(lab, module):
    lab.load(shop())
    kinds = {*GROUP_KINDS, "Namespace", "LimitRange", "ResourceQuota", "HorizontalPodAutoscaler"} - {"Service"}
    resources = [RESOURCES[kind] for kind in sorted(kinds)]
    rules = [{"apiGroups": [each.group], "resources": [each.plural], "verbs": ["list"]} for each in resources]

    run = lab.module(module, {"kubeconfig": str(lab.kubeconfig_for(lab.token_for(rules)))})

    assert run.returncode == 0, run.output
    assert "Going on without persistentvolumes" in run.output
    assert not any(
        "DoNotSchedule" in row["remedy"] for row in run.result.get("findings", ()) if "db" in row["workload"]
    )
