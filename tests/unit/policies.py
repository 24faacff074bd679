"""Policies in each dialect, written in a line or two."""

import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.policy.plugins import point_of
from plugins.module_utils._engine.policy.reading import read_policy
from plugins.module_utils._engine.strategies.table import STRATEGIES

TAINTS = "RemovePodsViolatingNodeTaints"
THRESHOLDS = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}
LOAD = {"lowThresholds": {"cpu": 30}, "highThresholds": {"cpu": 70}}
BY_QUERY = {
    "thresholds": {"MetricResource": 20},
    "targetThresholds": {"MetricResource": 50},
    "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": "load"}},
}


def profile(plugins, entry=lambda name: name):
    """Configure these plugins, and enable the strategies among them."""
    points = {}
    for name in plugins:
        if name in STRATEGIES:
            points.setdefault(point_of(name), {"enabled": []})["enabled"].append(entry(name))
    config = [{"name": name, "args": args} for name, args in plugins.items()]
    return {"name": "main", "pluginConfig": config, "plugins": points}


def v1alpha2(top=None, **plugins):
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile(plugins)]} | (
        top or {}
    )


def v1alpha1(top=None, **params):
    strategies = {name: {"enabled": True, "params": given} for name, given in params.items()}
    return {"apiVersion": "descheduler/v1alpha1", "kind": "DeschedulerPolicy", "strategies": strategies} | (top or {})


def koordinator(top=None, points=None, **plugins):
    main = profile(plugins, lambda name: {"name": name})
    main["plugins"] |= points or {}
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerConfiguration", "profiles": [main]} | (top or {})


def read(source):
    return read_policy(source, None)


def refusal(source, reader=read):
    with pytest.raises(InputError) as caught:
        reader(source)
    return str(caught.value)


def noted(source):
    """The paths of the keys that do not apply."""
    return [note.partition(": ")[0] for note in read(source).not_applying]
