"""Evicting, surging and draining, as a client sees it. How many requests fail is a matter for the benchmarks."""

import functools
from dataclasses import dataclass

import pytest

from tests.lab.containers import ContainerLab
from tests.lab.containers.catalogue import APPS, all_apps
from tests.lab.containers.traffic import Traffic
from tests.policies import TAINTS

# Beside one endpoint that works, a dead one gets this many new connections in a row once in a billion times.
OUTAGE = 30
WITH_PROBE = [name for name, sample in APPS.items() if sample.has_probe]


@dataclass
class Moved:
    result: dict | None
    traffic: Traffic
    left: dict


def rebalance(lab, **options):
    lab.kubectl("taint", "node", "node-1", "retired=yes:NoSchedule")
    return lab.module("k8s_deschedule", {"policy": TAINTS, **options}, timeout=600).result


def drain(lab):
    return lab.module("k8s_drain", {"name": "node-1"}, timeout=600).result


def kubectl_drain(lab):
    lab.kubectl("drain", "node-1")


# For each way to empty node-1: where each app's pods are, and what is done.
WAYS = {
    "evict": ({"node-1": 1, "node-2": 1}, rebalance),
    "surge": ({"node-1": 1}, functools.partial(rebalance, surge=True)),
    "drain": ({"node-1": 1}, drain),
    "kubectl": ({"node-1": 1}, kubectl_drain),
}
every_way = pytest.mark.parametrize("way", ["evict", "surge", "drain"])


@functools.cache
def moved(way):
    """All the apps move in one run, which several tests then look at."""
    on, act = WAYS[way]
    with ContainerLab() as lab:
        lab.load(all_apps(on))
        with lab.traffic(*APPS) as traffic:
            result = act(lab)
            lab.settle()
            traffic.wait_for_answers()
        return Moved(result, traffic, lab.placement()["node-1"])


@every_way
def test_every_app_moves_and_none_goes_down(way):
    done = moved(way)

    assert not done.result["failed"], done.result["msg"]
    assert not done.left
    for name in APPS:
        assert len(done.traffic.answered_by(name)) == len(WAYS[way][0]) + 1, name
        assert done.traffic.most_failed_in_a_row(name) < OUTAGE, name


@every_way
def test_an_app_with_a_probe_and_a_careful_stop_fails_no_request(way):
    assert moved(way).traffic.failed("careful") == []


@pytest.mark.parametrize("way", ["surge", "drain"])
@pytest.mark.parametrize("name", WITH_PROBE)
def test_with_a_probe_nothing_fails_until_the_replacement_serves(way, name):
    traffic = moved(way).traffic
    _old, new = traffic.answered_by(name)
    first_answer = next(request.at for request in traffic.requests(name) if request.pod == new)

    assert [request for request in traffic.failed(name) if request.at < first_answer] == []


@every_way
def test_the_run_warns_of_just_the_apps_without_a_probe_and_a_slow_one_does_fail_requests(way):
    done = moved(way)
    noted = {move["workload"] for move in done.result["moves"] if "readiness probe" in (move["note"] or "")}

    assert noted == {f"Deployment/{name}" for name in APPS.keys() - WITH_PROBE}
    assert done.traffic.failed("no-probe-slow", "new")


def test_kubectl_drain_takes_a_single_replica_down_and_the_client_sees_it():
    traffic = moved("kubectl").traffic

    assert traffic.most_failed_in_a_row("slow") >= OUTAGE
    assert traffic.failed("slow", "kept")
