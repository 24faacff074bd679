"""The pod in which this process runs, if it runs in one. A run that moved it would end in mid-move."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from ..cluster.snapshot import Snapshot

_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def own_pod(snapshot: Snapshot) -> str | None:
    """Its uid. A pod's host name is its name, unless it sets one or uses its node's network."""
    if uid := os.environ.get("EVENKEEL_POD_UID"):
        return uid
    if "KUBERNETES_SERVICE_HOST" not in os.environ:
        return None
    # AWX gives its pods no token, and so no file that names their namespace.
    name, namespace = socket.gethostname(), _NAMESPACE.read_text().strip() if _NAMESPACE.is_file() else None
    named = (pod for pod in snapshot.pods.values() if pod.name[:63].rstrip("-.") == name and not pod.finished)
    return next((pod.uid for pod in named if namespace in (None, pod.namespace)), None)
