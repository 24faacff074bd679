"""Replacements that a real kubelet cannot run."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tests.builder import Cluster, is_ready
from tests.lab.containers import NODES, ContainerLab, app, apps
from tests.lab.pods import controller_of

SYSCTL = "net.core.somaxconn"


@dataclass
class Failure:
    """`spec` works on node-1 until `begin` is called. `cause` is the kubelet's word for what then goes wrong."""

    cause: str
    spec: dict
    begin: Callable = lambda lab: None


def careful(**options):
    return app(pre_stop=5, graceful=True, **options)


def never_pulled():
    spec = careful()
    spec["containers"][0]["imagePullPolicy"] = "Never"
    return spec


def remove_image(lab):
    for name in NODES[1:]:
        lab.nodes[name].remove_image(apps.APP.name)


FAILURES = {
    "crash": Failure("has crashed", careful(), lambda lab: lab.change_new_pods(crash_after=4)),
    "oom": Failure("OOMKilled", careful(limits={"memory": "48Mi"}), lambda lab: lab.change_new_pods(mebibytes=100)),
    "no-image": Failure("ErrImageNeverPull", never_pulled(), remove_image),
    "rejected": Failure(
        "SysctlForbidden", careful() | {"securityContext": {"sysctls": [{"name": SYSCTL, "value": "99"}]}}
    ),
}


@pytest.fixture
def lab():
    with ContainerLab({"node-1": {"allowedUnsafeSysctls": [SYSCTL]}}) as lab:
        yield lab


def drain(lab, failure, replicas, **options):
    """A run that waited for `ready_timeout` would outlast the test's patience."""
    c = Cluster()
    c.deployment("web", on={"node-1": replicas}, spec=failure.spec)
    c.service("web")
    lab.load(c)
    old = {pod["metadata"]["name"] for pod in lab.pods()}
    failure.begin(lab)
    with lab.traffic("web") as traffic:
        run = lab.module("k8s_drain", {"name": "node-1", "ready_timeout": 3600, **options})
        traffic.wait_for_answers()
    return old, run.result, traffic


@pytest.mark.parametrize("name", FAILURES)
def test_a_surge_is_rolled_back_with_its_cause_and_leaves_only_the_old_pod(lab, name):
    old, result, traffic = drain(lab, FAILURES[name], replicas=1)

    assert result["failed"]
    assert FAILURES[name].cause in result["msg"]
    lab.settle()
    (pod,) = lab.pods()
    assert {pod["metadata"]["name"]} == old
    assert is_ready(pod)
    assert controller_of(pod)
    assert traffic.failed("web", "kept") == []
    # A pod that crashes after it was Ready has had its share of the new connections.
    assert name == "crash" or traffic.failed() == []


@pytest.mark.parametrize("name", FAILURES)
def test_an_eviction_costs_one_pod_and_names_the_cause(lab, name):
    old, result, traffic = drain(lab, FAILURES[name], replicas=2, surge=False)

    assert result["failed"]
    assert FAILURES[name].cause in result["msg"]
    assert len(old & {pod["metadata"]["name"] for pod in lab.pods() if is_ready(pod)}) == 1
    assert name == "crash" or traffic.failed() == []
