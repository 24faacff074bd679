"""The command that follows a run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from typing import Any


def follow_command(lease: Mapping[str, Any]) -> str:
    """It has no double quote or backslash, which Ansible's JSON output would escape."""
    command = ["kubectl"]
    # A kubeconfig may also be given whole, with its secrets, as a mapping or as text.
    if isinstance(path := lease["kubeconfig"], str) and re.fullmatch(r"[\w./~@+ -]+", path):
        command += ["--kubeconfig", f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)]
    if lease["context"]:
        command += ["--context", shlex.quote(str(lease["context"]))]
    command += ["-n", shlex.quote(str(lease["namespace"] or "").strip() or "kube-system")]
    return " ".join(
        [*command, "get lease evenkeel -w -o custom-columns=PROGRESS:.metadata.annotations.evenkeel/progress"]
    )
