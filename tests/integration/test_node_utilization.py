import random
import re

from tests.builder import Cluster
from tests.integration.shapes import random_spec
from tests.lab.usage import amount

GPU = "nvidia.com/gpu"


def described(lab, node):
    """The requests and the limits under 'Allocated resources', in our units."""
    table = lab.kubectl("describe", "node", node).partition("Allocated resources:")[2].partition("Events:")[0]
    rows = re.findall(r"^  (\S+) +(\d\S*)(?: \(\d+%\))? +(\d\S*)", table, re.MULTILINE)
    return [
        {row[0]: value for row in rows if (value := round(amount(row[side]) * (1000 if row[0] == "cpu" else 1)))}
        for side in (1, 2)
    ]


def test_requests_and_limits_agree_with_kubectl_describe_node(lab):
    c, dice = Cluster(), random.Random(7)
    names = [f"n{number}" for number in range(4)]
    c.nodes(*names, cpu="64", memory="64Gi", resources={GPU: 4, "ephemeral-storage": "100Gi"})
    c.pod("train", "n0", requests={GPU: 2})
    c.pod("done", "n1", cpu="8")["status"]["phase"] = "Succeeded"
    c.pod("sandboxed", "n2", limits={"cpu": "1"}, spec={"overhead": {"cpu": "250m", "memory": "120Mi"}})
    lab.load(c)
    for number in range(100):
        spec = random_spec(dice) | {"nodeName": dice.choice(names)}
        spec.pop("resources", None)  # The scheduler counts pod-level resources, but kubectl 1.34 does not.
        lab.add({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{number}"}, "spec": spec})

    with lab.witness() as seen:
        run = lab.module("k8s_node_utilization")

    assert {
        row["name"]: [{k: v for k, v in row[side].items() if v and k != "pods"} for side in ("requests", "limits")]
        for row in run.result["nodes"]
    } == {name: described(lab, name) for name in names}
    assert seen.requests
    assert not seen.writes
    assert (run.result["changed"], run.result["summary"]["usage"]) == (False, None)
    assert "Use is unknown" in run.output


def test_use_comes_from_the_metrics_api(lab):
    c = Cluster()
    c.nodes("hot", "idle", "silent")
    c.deployment("web", on={"hot": 2})
    lab.load(c)
    lab.serve_metrics({"web": {"cpu": "1500m", "memory": "2Gi"}}, base={"idle": {"cpu": "100m"}}, missing=["silent"])
    options = {"source": "metrics", "thresholds": {"cpu": 20}, "target_thresholds": {"cpu": 70}}

    result = lab.module("k8s_node_utilization", options, check=True).result

    assert [(row["name"], row["state"], row["usage_percent"]) for row in result["nodes"]] == [
        ("hot", "over", {"cpu": 75, "memory": 25}),
        ("idle", "under", {"cpu": 2.5, "memory": 0}),
        ("silent", "normal", None),
    ]
    assert result["nodes"][0]["requests_percent"]["cpu"] == 5
