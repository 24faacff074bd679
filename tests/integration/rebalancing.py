"""Runs k8s_deschedule on the lab, and holds it to the promises by what the cluster saw."""

from dataclasses import replace
from types import SimpleNamespace

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.rebalance.command import deschedule
from tests.policies import options


def run(lab, policy=None, *, check=False, clock=None, api=None, lines=None, **given):
    """In this process, which saves Ansible's start-up. `api` sets fields of the Api, and `lines` takes the progress."""
    return deschedule(
        options(policy=policy, **{"kubeconfig": str(lab.kubeconfig)} | given),
        check_mode=check,
        clock=clock,
        connect=lambda chosen: replace(connect(chosen), **api or {}),
        progress=([] if lines is None else lines).append,
    )


def rebalance(lab, policy=None, *, may_return=False, **given):
    """A dry run, a real run and a second run."""
    with lab.witness() as dry:
        planned = run(lab, policy, check=True, **given)
    assert dry.writes == []
    with lab.witness() as seen:
        result = run(lab, policy, **given)
    assert not result["failed"], result["msg"]
    assert_safe(seen, result)
    assert not seen.pending
    assert may_return or not seen.bounced
    assert {move["outcome"] for move in result["moves"]} <= {"moved", "removed"}
    assert abs(planned["summary"]["moves"] - len(seen.evicted)) <= len(seen.evicted) / 10
    assert result["changed"] == planned["changed"] == bool(seen.evicted)
    with lab.witness() as second:
        again = run(lab, policy, **given)
    assert not again["changed"]
    assert not second.evicted
    return SimpleNamespace(result=result, planned=planned, seen=seen)


def assert_safe(seen, result):
    assert not seen.outages
    assert not seen.deleted
    assert not seen.steering_left
    listed = sorted(move["pod"] for move in result["moves"] if move["outcome"] not in ("refused", "planned"))
    assert listed == sorted(pod.name for pod in seen.evicted)


def pods_on(lab):
    return {node: workloads.total() for node, workloads in lab.placement().items()}


def reasons(result):
    """Every word about what stayed and what is left."""
    details = [f"{group['reason']}: {example['detail']}" for group in result["kept"] for example in group["examples"]]
    return "\n".join(details + [problem["reason"] for problem in result["unresolved"]])
