"""Runs k8s_drain on the lab."""

from plugins.module_utils._engine.drain.command import drain
from plugins.modules.k8s_drain import ARGUMENT_SPEC
from tests.no_wait import NO_WAIT


def defaults(spec):
    return {name: option.get("default") for name, option in spec.items()}


def run_drain(cluster, *names, check=False, clock=None, delete=None, progress=lambda line: None, **given):
    """In this process, which saves Ansible's start-up. `cluster` is the lab or a proxy, `delete` the delete_options."""
    delete = defaults(ARGUMENT_SPEC["delete_options"]["options"]) | (delete or {})
    own = {"kubeconfig": str(cluster.kubeconfig), "name": list(names), "delete_options": delete}
    return drain(defaults(ARGUMENT_SPEC) | NO_WAIT | own | given, check_mode=check, clock=clock, progress=progress)


def cordoned(lab):
    return {node["metadata"]["name"] for node in lab.list("/api/v1/nodes") if node["spec"].get("unschedulable")}
