import json
import re
from pathlib import Path

import pytest
import yaml

from plugins.module_utils._engine.audit.checks import CHECKS
from plugins.module_utils._engine.errors import InputError
from plugins.modules import k8s_qos_audit
from tests.unit.auditing import Audited, container, kill_for_memory, measure, undocumented

IGNORE = "evenkeel/audit-ignore"


@pytest.fixture
def c(tmp_path):
    return Audited(tmp_path)


def test_the_summary_counts_unfinished_pods_in_scope(c):
    c.deployment("web", on={"a": 2, "b": 1})
    c.pod("waiting", cpu=None, memory=None)
    c.pod("done", "a")["status"]["phase"] = "Succeeded"
    c.pod("dns", "b", namespace="kube-system", limits={"cpu": "100m", "memory": "64Mi"})

    def classes(**options):
        return tuple(c.audit(**options)["summary"]["qos"][name] for name in ("Guaranteed", "Burstable", "BestEffort"))

    assert classes() == (1, 3, 1)
    assert classes(namespaces=["kube-system"]) == (1, 0, 0)
    assert classes(exclude_namespaces=["kube-system"], node_selector="kubernetes.io/hostname=b") == (0, 1, 0)


def test_without_metrics_it_says_that_use_is_unknown(c):
    c.pod("web", "a")

    result = c.audit()

    assert result["summary"]["usage"] == "unknown"
    assert any("use is unknown: memory-near-limit" in warning for warning in result["warnings"])


def test_an_annotation_exempts_from_all_checks_or_some(c):
    for name, value in (("all", "all"), ("some", "missing-requests, oom-killed"), ("typo", "missing-request")):
        c.deployment(name, on={"a": 1}, cpu=None).owner["metadata"]["annotations"][IGNORE] = value
    c.pod("pod", "a", cpu=None, annotations={IGNORE: "all"})

    result = c.audit()

    assert {row["workload"]: row["findings"] for row in result["workloads"]} == {
        "Deployment/all": [],
        "Deployment/some": ["missing-memory-limit"],
        "Deployment/typo": ["missing-requests", "missing-memory-limit"],
        "Pod/pod": [],
    }
    assert result["summary"]["exempted"] == 5
    assert any("Deployment/typo" in w and "Did you mean 'missing-requests'?" in w for w in result["warnings"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checks": ["oom_kiled"]}, "'oom_kiled' is not a check. Did you mean 'oom-killed'?"),
        ({"checks": []}, "nothing would be checked"),
        ({"node_selector": "kubernetes.io/hostnme=a"}, "kubernetes.io/hostname"),
        ({"node_selector": "pool in web"}, "is not a label selector"),
    ],
)
def test_mistakes_are_named(c, options, message):
    c.pod("web", "a")

    with pytest.raises(InputError, match=re.escape(message)):
        c.audit(**options)


def test_fail_on_counts_the_findings_that_were_cut(c):
    for name in "xyz":
        c.pod(name, "a")

    assert "failed" not in c.audit(fail_on="critical")
    result = c.audit(fail_on="warning", max_rows=1)
    assert result["failed"]
    assert result["msg"].startswith("3 findings are at or above warning: missing-memory-limit:default/Pod/x")
    assert (len(result["findings"]), result["summary"]["findings"]) == (1, 3)


def test_the_worst_come_first(c):
    c.pod("a-sound", "a", limits={"memory": "64Mi"})
    c.pod("b-loose", "a")
    kill_for_memory(c.pod("c-killed", "b", memory="1Gi"))

    result = c.audit(max_rows=1)

    assert result["findings"][0]["check"] == "oom-killed"
    assert result["workloads"][0]["workload"] == "Pod/c-killed"
    assert result["nodes"][0]["name"] == "b"
    assert result["truncated"] == {"findings": 2, "workloads": 2, "nodes": 1}


def test_long_names_and_many_containers_stay_within_what_awx_keeps(c):
    crowded = {"containers": [container(f"container-{number}") for number in range(8)]}
    for number in range(500):
        c.node(node := f"{'n' * 50}-{number}")
        c.deployment(f"{'w' * 40}-{number}", on={node: 6}, namespace="s" * 50, spec=crowded)

    result = c.audit()

    assert 500_000 < len(json.dumps(result)) < 700_000
    assert len(result["workloads"]) + result["truncated"]["workloads"] == 500
    assert c.audit(max_rows=0)["truncated"] == {}


def test_the_documentation_covers_the_result_and_every_check(c):
    measure(c, c.pod("web", "a"), cpu="1", memory="1Gi")
    manual = (Path(__file__).parents[3] / "docs/audit.md").read_text()

    assert undocumented(c.audit(), yaml.safe_load(k8s_qos_audit.RETURN)) == set()
    assert [name for name in CHECKS if f"| `{name}` |" not in manual] == []
