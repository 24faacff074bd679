"""Rows for k8s_rightsize, and a way to call it without Ansible."""

from plugins.module_utils._engine.rightsize.command import rightsize
from plugins.module_utils._engine.rightsize.target import decode_target
from plugins.modules.k8s_rightsize import ARGUMENT_SPEC


def row(workload, container="app", namespace="default", limits=None, **requests):
    resources = {side: amounts for side, amounts in (("requests", requests), ("limits", limits)) if amounts}
    patch = {"spec": {"template": {"spec": {"containers": [{"name": container, "resources": resources}]}}}}
    return {
        "namespace": namespace,
        "workload": workload if "/" in workload else f"Deployment/{workload}",
        "patch": patch,
    }


def target(workload):
    return decode_target(workload.owner["kind"], workload.owner)


def params(rows, **given):
    return {name: option.get("default") for name, option in ARGUMENT_SPEC.items()} | {"workloads": rows} | given


def call(rows, check=False, clock=None, **given):
    return rightsize(params(rows, **given), check_mode=check, with_diff=True, clock=clock)
