"""The counts that follow a changing cluster, held against a model that starts afresh from the same cluster."""

from dataclasses import replace
from random import Random

import pytest

from plugins.module_utils._engine.cluster.decoding import Decoder
from plugins.module_utils._engine.cluster.snapshot import Snapshot
from plugins.module_utils._engine.scheduler.model import Scheduler
from tests.builder import ZONE, Cluster, spread
from tests.integration.random_placements import RandomPlacements
from tests.unit.planner_runs import snapshot_of


def verdicts(snapshot, pods):
    """For each pod, the nodes that pass each filter, and their scores for spread and for affinity."""
    model, nodes = Scheduler(snapshot), snapshot.nodes

    def named(chosen):
        return {node.name for node in nodes.among(chosen)}

    return [
        (
            [(fault, named(passing)) for fault, passing in model.checks(pod)],
            {score: named(members) for score, members in model.rank(pod, nodes.all).others.items()},
        )
        for pod in pods
    ]


def afresh(snapshot):
    fresh = Snapshot(snapshot.now)
    for table in ("namespaces", "controllers", "services", "claims", "volumes", "attach_limits", "pods"):
        for item in getattr(snapshot, table).values():
            fresh.put(item)
    for node in snapshot.nodes:
        fresh.put(node)
    return fresh


@pytest.mark.parametrize("seed", range(4))
def test_filters_and_scores_are_the_same_after_any_changes_as_if_all_were_counted_again(seed):
    random, case = Random(seed), RandomPlacements(seed, 30)
    snapshot = snapshot_of(case.cluster)
    waiting = [snapshot.as_scheduled(Decoder().decode("Pod", raw)) for raw in case.newcomers]
    for turn in range(6):
        assert verdicts(snapshot, waiting) == verdicts(afresh(snapshot), waiting)
        nodes = list(snapshot.nodes)
        for pod in random.sample(list(snapshot.pods.values()), 9):
            snapshot.drop(pod)
            for changed in random.choice(([], [pod.leaving()], [replace(pod, node=random.choice(nodes).name)])):
                snapshot.put(changed)
        for pod in random.sample(waiting, 5):
            snapshot.put(replace(pod, uid=f"{pod.uid}-{turn}", node=random.choice(nodes).name))
        if turn == 2:
            snapshot.put(replace(nodes[0], labels=nodes[0].labels | {ZONE: "new"}))


def test_a_skew_can_leave_one_pod_out_and_is_not_changed_by_what_happens_later():
    c = Cluster()
    c.node("a", zone="a")
    c.node("b", zone="b")
    c.deployment("web", on={"a": 3, "b": 1}, spec=spread("web"))
    snapshot = snapshot_of(c)
    spreading, first = Scheduler(snapshot).spreading, next(iter(snapshot.nodes["b"].pods.values()))

    [whole], [without] = (spreading.skews(first, first.spec.spread, left_out) for left_out in (None, first))
    snapshot.drop(first)
    [later] = spreading.skews(first, first.spec.spread, first)

    assert (whole.counts, whole.size) == ({"a": 3, "b": 1}, 2)
    assert (without.counts, without.size) == (later.counts, later.size) == ({"a": 3}, 3)
