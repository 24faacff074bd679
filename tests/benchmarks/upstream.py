"""The real descheduler, run once against the lab."""

import json
import os
import re
import tempfile
from pathlib import Path

from tests.lab.process import Process

NO_BINARY = "DESCHEDULER_BIN does not name a descheduler binary"


def binary():
    path = os.environ.get("DESCHEDULER_BIN")
    return Path(path).resolve(strict=True) if path else None


def start(lab, policy, *flags):
    """It serves nothing, and its client's rate limit never holds it back."""
    folder = Path(tempfile.mkdtemp(prefix="upstream-", dir=lab.kubeconfig.parent))
    (folder / "policy.json").write_text(json.dumps(policy))
    command = [
        binary(),
        "--policy-config-file=policy.json",
        f"--client-connection-kubeconfig={lab.kubeconfig}",
        "--client-connection-qps=5000",
        "--client-connection-burst=5000",
        "--bind-address=127.0.0.1",
        "--secure-port=0",
        "--v=1",
        *flags,
    ]
    return Process(command, folder / "output.log", cwd=folder)


def run(lab, policy, *flags):
    """Return its log."""
    process = start(lab, policy, *flags)
    if process.wait(1800):
        raise RuntimeError(f"The descheduler failed:\n{process.output[-3000:]}")
    return process.output


def entries(log, message):
    """The quoted fields of each line with that message."""
    return [dict(re.findall(r'(\w+)="([^"]*)"', line)) for line in log.splitlines() if f'] "{message}"' in line]
