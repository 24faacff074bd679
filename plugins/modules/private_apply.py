#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_apply
short_description: Apply an install role's manifests (private)
description:
  - B(Private to the roles of this collection.) It may change or go in any release.
  - Applies the manifests server-side, and deletes the other objects that it made under the same O(name).
  - Fails before any write if a manifest is invalid, or if its object exists and belongs to someone else.
  - Replaces an object whose immutable fields differ, and a Job that has failed.
version_added: 1.0.0
author: The evenkeel.k8s developers
extends_documentation_fragment:
  - evenkeel.k8s.connection
options:
  name:
    description: The name of the install, which labels its objects.
    type: str
    required: true
  manifests:
    description: YAML documents, in the order in which to apply them. With none, the install is removed.
    type: str
    required: true
  wait:
    description:
      - Wait for a Deployment to roll out, a Job to finish, and the metrics APIService to give node metrics.
      - A new APIService that gives none is deleted again.
    type: bool
    default: true
  wait_timeout:
    description: How many seconds to wait in all.
    type: int
    default: 300
"""

EXAMPLES = r"""
- name: Remove the objects of the descheduler role
  evenkeel.k8s.private_apply:
    name: descheduler
    manifests: ""
"""

from typing import Any

from ..module_utils._adapter import Module, run
from ..module_utils._engine.api.connection import connect
from ..module_utils._engine.documents import parse_text
from ..module_utils._engine.install.install import install

ARGUMENT_SPEC: dict[str, Any] = {
    "name": {"type": "str", "required": True},
    "manifests": {"type": "str", "required": True},
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 300},
}


def job(module: Module) -> dict[str, Any]:
    options = module.params
    manifests: list[Any] = parse_text(options["manifests"], "manifests")
    timeout = options["wait_timeout"] if options["wait"] else None
    return install(connect(options), options["name"], manifests, timeout, module.check_mode, module.diff_mode)


def main() -> None:
    run(ARGUMENT_SPEC, job)


if __name__ == "__main__":
    main()
