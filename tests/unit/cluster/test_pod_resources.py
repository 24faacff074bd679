"""What a pod counts as on its node, and its QoS class."""

import pytest

from plugins.module_utils._engine.cluster.containers import Qos
from tests.builder import Cluster, timestamp
from tests.unit.planner_runs import snapshot_of

MIB = 1024**2
WHOLE = {"cpu": "1", "memory": "1Gi"}


def container(limits=None, **requests):
    return {"resources": {"requests": requests, "limits": limits or {}}}


def sidecar(**requests):
    return container(**requests) | {"restartPolicy": "Always"}


def spec_of(*containers, init=(), **spec):
    c = Cluster()
    c.pod("web", spec={"containers": containers, "initContainers": init, **spec})
    (pod,) = snapshot_of(c).pods.values()
    return pod.spec


@pytest.mark.parametrize(
    ("init", "cpu"),
    [
        ([], 500),
        ([container(cpu="400m"), container(cpu="450m")], 500),
        ([container(cpu="900m"), container(cpu="600m")], 900),
        ([sidecar(cpu="300m")], 800),
        ([container(cpu="600m"), sidecar(cpu="300m")], 800),
        ([sidecar(cpu="300m"), container(cpu="600m")], 900),
    ],
)
def test_an_init_container_runs_beside_only_the_sidecars_before_it(init, cpu):
    assert spec_of(container(cpu="200m"), container(cpu="300m"), init=init).requests == {"cpu": cpu, "pods": 1}


def test_each_resource_has_its_own_peak():
    spec = spec_of(container(cpu="1", memory="10Mi"), init=[container(cpu="100m", memory="50Mi")])
    assert spec.requests == {"cpu": 1000, "memory": 50 * MIB, "pods": 1}


@pytest.mark.parametrize(("phase", "cpu"), [("Running", 1000), ("Pending", 1000), ("Succeeded", 0), ("Failed", 0)])
def test_a_node_counts_the_peak_and_the_overhead_until_the_pod_finishes(phase, cpu):
    c = Cluster()
    c.node("a")
    spec = {"initContainers": [sidecar(cpu="300m"), container(cpu="600m")], "overhead": {"cpu": "100m"}}
    c.pod("web", on="a", cpu="500m", spec=spec)["status"]["phase"] = phase

    assert snapshot_of(c).nodes["a"].load("cpu") == cpu


def test_a_terminating_pod_holds_its_room_but_is_no_load():
    c = Cluster()
    c.node("a")
    c.pod("web", on="a", cpu="500m")["metadata"]["deletionTimestamp"] = timestamp(c.now)
    node = snapshot_of(c).nodes["a"]

    assert (node.requested["cpu"], node.load("cpu")) == (500, 0)


def test_a_limit_stands_for_an_absent_request_but_not_for_a_zero():
    spec = spec_of(container({"cpu": "2", "memory": "5Mi", "example.test/gpu": "1"}, cpu="0"))
    assert spec.requests == {"memory": 5 * MIB, "example.test/gpu": 1, "pods": 1}


def test_overhead_adds_only_to_a_limit_that_is_set():
    assert spec_of(container({"cpu": "1"}), overhead={"cpu": "100m", "memory": "9Mi"}).limits == {"cpu": 1100}


def test_scores_assume_an_amount_for_each_absent_request_but_not_for_a_zero():
    spec = spec_of(container(), container(cpu="0"))
    assert spec.requests == {"pods": 1}
    assert spec.scored == spec.arriving == {"cpu": 100, "memory": 400 * MIB}


def test_a_pod_level_request_replaces_the_containers_except_in_the_pods_own_score():
    own = {"resources": {"requests": {"cpu": "2"}}, "overhead": {"cpu": "10m"}}
    spec = spec_of(container(cpu="300m", memory="50Mi"), container(), **own)

    assert spec.requests == {"cpu": 2010, "memory": 50 * MIB, "pods": 1}
    assert spec.scored == {"cpu": 2010, "memory": 50 * MIB}
    assert spec.arriving == {"cpu": 410, "memory": 250 * MIB}


@pytest.mark.parametrize(
    ("wanted", "allocated", "running", "pending", "held"),
    [
        (900, 200, 200, "Deferred", 900),
        (900, 200, 200, "Infeasible", 200),
        (900, 300, 200, "Infeasible", 300),
        (100, 100, 700, None, 700),
        (100, 800, 700, None, 800),
    ],
)
def test_a_resize_holds_the_largest_amount_that_is_possible(wanted, allocated, running, pending, held):
    c = Cluster()
    c.node("a")
    _, resized, _ = c.replicaset("web", on={"a": 3}, cpu=f"{wanted}m").pods
    status = resized["status"]
    status["containerStatuses"][0] |= container(cpu=f"{running}m") | {"allocatedResources": {"cpu": f"{allocated}m"}}
    if pending:
        status["conditions"].append({"type": "PodResizePending", "status": "True", "reason": pending})

    assert [pod.spec.requests["cpu"] for pod in snapshot_of(c).pods.values()] == [wanted, held, wanted]


@pytest.mark.parametrize(
    ("containers", "more", "qos"),
    [
        ([container()], {}, Qos.BestEffort),
        ([container(cpu="0", memory="0")], {}, Qos.BestEffort),
        ([container({"example.test/gpu": "1", "ephemeral-storage": "1Gi"})], {}, Qos.BestEffort),
        ([container()], {"overhead": WHOLE}, Qos.BestEffort),
        ([container()], {"init": [container(cpu="1")]}, Qos.Burstable),
        ([container({"cpu": "1"})], {}, Qos.Burstable),
        ([container(WHOLE, cpu="500m")], {}, Qos.Burstable),
        ([container(WHOLE), container()], {}, Qos.Burstable),
        ([container(WHOLE)], {"init": [container()]}, Qos.Burstable),
        ([container(WHOLE)], {"resources": {"requests": WHOLE}}, Qos.Burstable),
        ([container(WHOLE)], {}, Qos.Guaranteed),
        ([container(WHOLE, cpu="1000m", memory="1024Mi")], {}, Qos.Guaranteed),
        ([container()], {"resources": {"requests": WHOLE, "limits": WHOLE}}, Qos.Guaranteed),
    ],
)
def test_qos_class(containers, more, qos):
    assert spec_of(*containers, **more).qos is qos
