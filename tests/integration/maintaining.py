"""Takes the steps of the role maintenance on the lab, in this process."""

import time
from dataclasses import replace

import yaml

from plugins.module_utils._engine.api.clock import Clock
from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.maintenance.command import maintenance
from plugins.modules.private_maintenance import ARGUMENT_SPEC
from tests.integration.draining import defaults, run_drain
from tests.lab.binaries import CHECKOUT
from tests.no_wait import NO_WAIT
from tests.policies import options

MAINTENANCE = "evenkeel.k8s.maintenance"
DELETE = {"ignore_daemonsets": True}


class QuickClock(Clock):
    """Pauses are short, and still count in full, so that a timeout is a number of looks at the cluster."""

    def __init__(self):
        super().__init__()
        self._slept = 0

    def monotonic(self):
        return self._slept

    def sleep(self, seconds):
        self._slept += seconds
        time.sleep(seconds / 10)


class Steps:
    """One pass. `cluster` is the lab or a proxy, and `given` holds options for every step."""

    def __init__(self, cluster, **given):
        self.said = []
        self._before, self._notes = {}, {"began": 0, "waits": {}, "waited": 0}
        own = {"kubeconfig": cluster.kubeconfig, "holder": "the test", "tasks": "abc123"}
        self._cluster, self._drain = cluster, {"node_returns": True} | given
        delete = defaults(ARGUMENT_SPEC["delete_options"]["options"]) | DELETE
        self._given = defaults(ARGUMENT_SPEC) | NO_WAIT | own | {"delete_options": delete} | self._drain

    def __call__(self, step, *nodes, check=False, **given):
        chosen = (
            self._given | {"step": step, "nodes": list(nodes), "before": self._before, "notes": self._notes} | given
        )
        api = replace(connect(options(kubeconfig=str(chosen["kubeconfig"]))), clock=QuickClock(), patience=0)
        result = maintenance(api, chosen, check_mode=check, progress=self.said.append)
        self._before |= result.get("before", {})
        self._notes = result.get("notes", self._notes)
        return result

    def drain(self, *nodes):
        """From the start of the pass to the end of the drain, whose moves it returns."""
        self("survey", *nodes)
        given = self._drain | {"allow_downtime_for": self("cordon", *nodes)["allow_downtime_for"]}
        result = run_drain(self._cluster, *nodes, delete=DELETE, **given)
        assert not result["failed"], result["msg"]
        return result["moves"]

    def up_to_the_tasks(self, *nodes):
        for step in ("survey", "cordon", "gate"):
            result = self(step, *nodes)
        return result


class Tasks:
    """A file of tasks that log their node, and end when the test lets them."""

    def __init__(self, folder, name):
        self._log, self._folder = folder / f"{name}.log", folder
        self._log.touch()
        self._let_go = f"{folder}/{name}-may-end-"
        node = "{{ maintenance_node }}"
        wait = f"for _ in $(seq 3000); do test -e {self._let_go}{node} && break; sleep 0.1; done"
        self.path = path = folder / f"{name}.yml"
        path.write_text(yaml.safe_dump([{"ansible.builtin.raw": f"echo {node} >> {self._log}; {wait}"}]))
        self.variables = {"maintenance_tasks": path, "maintenance_selector": "pool=web", "maintenance_rebalance": False}

    @property
    def begun(self):
        return self._log.read_text().split()

    def let_end(self, *nodes):
        for node in nodes:
            (self._folder / f"{self._let_go}{node}").touch()


def annotations(lab, node):
    return lab.get(f"/api/v1/nodes/{node}")["metadata"].get("annotations", {})


def labels(lab, node):
    return lab.get(f"/api/v1/nodes/{node}")["metadata"]["labels"]


def account(lab, *files):
    """A kubeconfig with the rights in these files of examples/rbac, once the authorizer has learnt of them."""
    lab.kubectl("apply", *(f"--filename={next(CHECKOUT.glob(f'examples/rbac/**/{name}.yml'))}" for name in files))
    # The authorizer learns of bindings in their order, and account_with waits for its own.
    lab.token_for([])
    return lab.kubeconfig_for(lab.token_for("kube-system/evenkeel-rebalancer"))
