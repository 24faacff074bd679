"""What a drain of the node a would do, in few words."""

from tests.builder import Cluster
from tests.unit.planner_runs import drained

RULES = {"ignore_daemonsets": True, "delete_emptydir_data": True}


def cluster(names="abcd"):
    c = Cluster()
    c.nodes(*names)
    return c


def drain(c, nodes="a", *, returns=False, rules=RULES, **options):
    return drained(c, *nodes, rules=rules | {"node_returns": returns}, **{"surge": True} | options)


def ways(c, *args, **options):
    """Each move's workload and method, in order. It fails if a pod is in the way."""
    result = drain(c, *args, **options)
    assert [str(blocker.refusal) for blocker in result.blockers] == []
    return [(move.workload.name, move.method.name + "!" * move.downtime) for move in result.plan.moves]


def blockers(c, *args, **options):
    return [blocker.refusal.reason.label for blocker in drain(c, *args, **options).blockers]
