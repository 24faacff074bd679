#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_metrics_provider
short_description: Find out who provides the metrics API (private)
description:
  - B(Private to the roles of this collection.) It may change or go in any release.
  - Tells the cluster's version, and whether someone else provides C(metrics.k8s.io). It writes nothing.
version_added: 1.0.0
author: The evenkeel.k8s developers
extends_documentation_fragment:
  - evenkeel.k8s.connection
options:
  wait:
    description: If someone else provides the API, wait until it gives node metrics, and fail if it does not.
    type: bool
    default: true
  wait_timeout:
    description: How many seconds to wait.
    type: int
    default: 300
"""

EXAMPLES = r"""
- name: Find out who provides the metrics API
  evenkeel.k8s.private_metrics_provider:
  register: found
"""

from typing import Any

from ..module_utils._adapter import Module, run
from ..module_utils._engine.api.connection import connect
from ..module_utils._engine.install.metrics_provider import survey

ARGUMENT_SPEC: dict[str, Any] = {
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 300},
}


def job(module: Module) -> dict[str, Any]:
    options = module.params
    return survey(connect(options), options["wait_timeout"] if options["wait"] and not module.check_mode else None)


def main() -> None:
    run(ARGUMENT_SPEC, job)


if __name__ == "__main__":
    main()
