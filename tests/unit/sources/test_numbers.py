import itertools
import json
import re

import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.planning.simulated import SimulatedExecutor
from plugins.module_utils._engine.sources.dumps import read_snapshot
from tests.builder import Cluster
from tests.unit.planner_runs import drained
from tests.unit.simulating import ask, counts

MOST, MOST_64 = 2**31 - 1, 2**63 - 1
RULES = {
    "priority": 0,
    "terminationGracePeriodSeconds": 30,
    "topologySpreadConstraints": [
        {"maxSkew": 1, "minDomains": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    ],
    "affinity": {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {}}]}
    },
}


@pytest.fixture
def read(tmp_path):
    """Reads a dump in which one field of one kind has this value."""
    c = Cluster()
    c.nodes("a", "b")
    c.statefulset("db", on={"a": 1, "b": 1})
    c.daemonset("agent", on={"a": 1, "b": 1})
    c.budget("db", min_available=1)
    c.add({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1})
    objects = c.objects
    for raw in objects:
        if raw["kind"] == "Pod":
            raw["spec"] |= RULES
        elif raw["kind"] == "StatefulSet":
            raw["spec"]["minReadySeconds"] = 0
            raw["spec"]["template"]["spec"] |= RULES

    def read_with(kind, field, value):
        def text(raw):
            whole = json.dumps(raw)
            return re.sub(rf'(?<="{field}": )\d+', str(value), whole) if raw["kind"] == kind else whole

        (tmp_path / "dump.json").write_text("\n".join(map(text, objects)))
        return read_snapshot(str(tmp_path / "dump.json"))

    return read_with


@pytest.mark.parametrize(
    ("kind", "field", "least", "most"),
    [
        *(("StatefulSet", field, 0, MOST) for field in ("replicas", "readyReplicas", "minReadySeconds")),
        ("StatefulSet", "maxSkew", 1, MOST),
        ("DaemonSet", "desiredNumberScheduled", 0, MOST),
        *(
            ("PodDisruptionBudget", field, 0, MOST)
            for field in ("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods")
        ),
        ("PriorityClass", "value", -MOST - 1, MOST),
        ("Pod", "priority", -MOST - 1, MOST),
        ("Pod", "terminationGracePeriodSeconds", -MOST_64 - 1, MOST_64),
        ("Pod", "restartCount", 0, MOST),
        ("Pod", "maxSkew", 1, MOST),
        ("Pod", "minDomains", 0, MOST),
        ("Pod", "weight", -MOST, MOST),
    ],
)
def test_a_number_is_read_up_to_what_an_api_server_stores(read, kind, field, least, most):
    for value in (least, most):
        assert len(read(kind, field, value).pods) == 4
    for value in (least - 1, most + 1, 10**400, "1e300"):
        with pytest.raises(InputError, match=rf"dump\.json: cannot read the {kind} \S+: its {field} must be from"):
            read(kind, field, value)
    for value in ("NaN", "Infinity"):
        with pytest.raises(InputError, match=f"cannot read the {kind}"):
            read(kind, field, value)


def test_a_simulation_refuses_to_make_billions_of_pods_and_its_cure_works():
    c = Cluster()
    c.nodes("a", "b")
    c.statefulset("db", on={"a": 1, "b": 1})
    (owner,) = (raw for raw in c.objects if raw["kind"] == "StatefulSet")
    owner["spec"]["replicas"] = 2_000_000_000
    with pytest.raises(InputError, match=r"150,000 pods.*db asks for 2,000,000,000 replicas.*scale"):
        ask(c, tolerate=["kubernetes.io/hostname"])
    assert counts(ask(c, scale={"db": 2}), "fits") == (True,)


def test_check_mode_skips_the_longest_min_ready_seconds_in_a_few_steps(monkeypatch):
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("web", on={"a": 1})
    for raw in c.objects:
        if raw["kind"] == "Deployment":
            raw["spec"]["minReadySeconds"] = MOST
    polls, poll = itertools.count(), SimulatedExecutor.poll

    def counted(self, wait=0):
        assert next(polls) < 1000
        return poll(self, wait)

    monkeypatch.setattr(SimulatedExecutor, "poll", counted)
    (move,) = drained(c, "a", surge=True).plan.results
    assert move.min_ready == MOST
