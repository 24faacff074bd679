"""The options that several modules share. Each part is documented in plugins/doc_fragments."""

from __future__ import annotations

import os
from typing import Any

from ansible.module_utils.common.parameters import env_fallback

Spec = dict[str, dict[str, Any]]


def _environment(*names: str) -> Any:
    """Like env_fallback, but an empty variable counts as unset: AWX sets those that its credential leaves blank."""
    return env_fallback(*(name for name in names if os.environ.get(name)))  # type: ignore[no-untyped-call]


def _with_variables(prefix: str, spec: Spec) -> Spec:
    for name, option in spec.items():
        if "options" not in option:
            option["fallback"] = (_environment, [prefix + key.upper() for key in (name, *option.get("aliases", ()))])
    return spec


CONNECTION_SPEC = _with_variables(
    "K8S_AUTH_",
    {
        "kubeconfig": {"type": "raw"},
        "context": {"type": "str"},
        "host": {"type": "str"},
        "api_key": {"type": "str", "no_log": True},
        "username": {"type": "str"},
        "password": {"type": "str", "no_log": True},
        "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
        "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
        "client_cert": {"type": "path", "aliases": ["cert_file"]},
        "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
        "proxy": {"type": "str"},
        "no_proxy": {"type": "str"},
        "proxy_headers": {
            "type": "dict",
            "apply_defaults": True,
            "options": _with_variables(
                "K8S_AUTH_PROXY_HEADERS_",
                {
                    "proxy_basic_auth": {"type": "str", "no_log": True},
                    "basic_auth": {"type": "str", "no_log": True},
                    "user_agent": {"type": "str"},
                },
            ),
        },
        "persist_config": {"type": "bool"},
        "impersonate_user": {"type": "str"},
        "impersonate_groups": {"type": "list", "elements": "str"},
    },
)

SNAPSHOT_SPEC: Spec = {
    "snapshot": {"type": "path"},
    "max_rows": {"type": "int", "default": 500},
}

SCOPE_SPEC: Spec = {
    **SNAPSHOT_SPEC,
    "node_selector": {"type": "str"},
    "namespaces": {"type": "list", "elements": "str"},
    "exclude_namespaces": {"type": "list", "elements": "str"},
}

# The suboptions of `prometheus` that every module has.
PROMETHEUS_SPEC: Spec = {
    "url": {"type": "str"},
    "token": {"type": "str", "no_log": True},
    "token_file": {"type": "path", "no_log": False},
    "ca_cert": {"type": "path"},
    "validate_certs": {"type": "bool", "default": True},
    "headers": {"type": "dict"},
    "labels": {"type": "dict"},
}

# Of every module that can take a pod down, or tells what that would do.
DOWNTIME_SPEC: Spec = {
    "allow_downtime": {"type": "bool", "default": False},
    "allow_downtime_for": {"type": "list", "elements": "str"},
}

# Of every module that takes pods down on a live cluster.
LIVE_SPEC: Spec = {
    "min_ready_seconds": {"type": "int"},
    "lock_namespace": {"type": "str", "default": "kube-system"},
}

# Of every module that plans moves.
PLANNING_SPEC: Spec = {
    "surge": {"type": "bool", "default": True},
    "scheduler_config": {"type": "raw"},
}

# Of those that also carry them out.
MOVES_SPEC: Spec = {
    "max_in_flight": {"type": "raw", "default": 10},
    "ready_timeout": {"type": "int", "default": 300},
    "timeout": {"type": "int", "default": 1800},
    "finish_by": {"type": "str"},
    "steer": {"type": "bool", "default": True},
    "require_destination": {"type": "bool", "default": True},
    "make_room": {"type": "bool", "default": True},
    "expect_cluster": {"type": "str"},
}

# Of a drain, and of the pass that checks it beforehand.
DRAIN_SPEC: Spec = {
    **PLANNING_SPEC,
    **MOVES_SPEC,
    **LIVE_SPEC,
    **DOWNTIME_SPEC,
    "pod_selectors": {"type": "list", "elements": "str", "aliases": ["label_selectors"]},
    "delete_options": {
        "type": "dict",
        "default": {},
        "apply_defaults": True,
        "options": {
            "force": {"type": "bool", "default": False},
            "ignore_daemonsets": {"type": "bool", "default": False},
            "delete_emptydir_data": {"type": "bool", "default": False},
            "terminate_grace_period": {"type": "int"},
            "wait_timeout": {"type": "int"},
            "wait_sleep": {"type": "int", "default": 5},
            "disable_eviction": {"type": "bool", "default": False},
        },
    },
    "node_returns": {"type": "bool", "default": False},
    "max_evictions": {"type": "raw"},
}
