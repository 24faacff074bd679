"""Clusters worth a report, and the modules' real results for them as a role would register them."""

from plugins.module_utils._engine.audit.command import qos_audit
from plugins.module_utils._engine.rebalance.command import deschedule
from plugins.module_utils._engine.utilization.command import node_utilization
from plugins.plugin_utils._report.page import page
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._report.simulating import simulation_report
from tests.builder import Cluster
from tests.policies import options
from tests.unit.auditing import measure

# An owner reference may hold any text, and so may all of a dump.
HOSTILE = "=1+1 {{ 7 * 191 }} <img src=x> [a](http://b) a|b \x1b[2J\n\u202e"
FAILED = {"failed": True, "msg": "No answer from the cluster."}


def tainted(node="old", workload="web"):
    """Two replicas must leave a node, and a single one cannot."""
    c = Cluster()
    c.node(node, taints=["retired=yes:NoSchedule"])
    c.nodes("new-1", "new-2")
    c.deployment(workload, on={node: 2})
    c.deployment("admin", on={node: 1})
    return c


def uneven(nodes):
    """Every fifth node is empty, and all have a sample of their use."""
    c = Cluster()
    names = [f"node-{index:04}" for index in range(nodes)]
    busy = [name for index, name in enumerate(names) if index % 5]
    for index, name in enumerate(names):
        measure(c, c.node(name), cpu=f"{300 + index * 37 % 1500 * (name in busy)}m", memory="3Gi")
    for index in range(0, len(busy) - 3, 4):
        for tier in range(2 + index // 4 % 3):
            c.deployment(
                f"app-{index}-{tier}",
                on=dict.fromkeys(busy[index : index + 4], 1),
                cpu=f"{500 + index * 7 % 400}m",
                memory="2Gi",
            )
    return c


def registered(cluster, folder, max_rows=5000, **given):
    scope = {"snapshot": str(cluster.dump(folder / "dump.json")), "max_rows": max_rows}
    return {
        "role": "rebalance",
        "host": "prod",
        "measured": node_utilization(scope | {"source": "requests"}),
        "audited": qos_audit(scope),
        "planned": deschedule(options(**scope, **given), check_mode=True),
    }


def simulation_page(result, host):
    return page(simulation_report(result, host))


def results(cluster, folder, role="rebalance", **given):
    steps = registered(cluster, folder, **given)
    return Results.read(steps if role == "rebalance" else steps | {"role": role, "planned": {}})


def carried_out(folder, holds=0, stopped=None):
    """The plan for `tainted`, as if it had been carried out."""
    plan = registered(tainted(), folder)["planned"]
    return plan | {
        "summary": plan["summary"] | {"dry_run": False, "stopped": stopped, "holds": holds},
        "moves": [move | {"outcome": "moved"} for move in plan["moves"]],
        "holds": [{"scope": "node", "name": f"new-{n}", "since": "", "reason": "", "lift": ""} for n in range(holds)],
    }
