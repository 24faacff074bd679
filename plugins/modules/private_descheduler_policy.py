#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_descheduler_policy
short_description: Prepare a policy for the upstream descheduler (private)
description:
  - B(Private to the roles of this collection.) It may change or go in any release.
  - Validates a policy, converts it to v1alpha2, and tells which rights it needs. It writes nothing.
  - Fails if that release of the descheduler cannot run the policy.
version_added: 1.0.0
author: The evenkeel.k8s developers
extends_documentation_fragment:
  - evenkeel.k8s.connection
options:
  policy:
    description: The policy, as a mapping or as YAML text. Without one, the nearest to our default policy.
    type: raw
  policy_file:
    description: A file that holds the policy, in place of O(policy).
    type: path
  version:
    description: The descheduler's release, such as V(v0.36.0).
    type: str
    required: true
  offline:
    description: Do not ask the cluster for the PriorityClasses that the policy names.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Prepare the policy
  evenkeel.k8s.private_descheduler_policy:
    policy_file: policy.yaml
    version: v0.36.0
  register: prepared
"""

from typing import Any

from ..module_utils._adapter import Module, run
from ..module_utils._engine.api.connection import connect
from ..module_utils._engine.install.descheduler_release import check_priority_classes, prepare
from ..module_utils._engine.policy.upstream import to_upstream, warnings_about

ARGUMENT_SPEC: dict[str, Any] = {
    "policy": {"type": "raw"},
    "policy_file": {"type": "path"},
    "version": {"type": "str", "required": True},
    "offline": {"type": "bool", "default": False},
}


def job(module: Module) -> dict[str, Any]:
    options = module.params
    policy = to_upstream(options["policy"], options["policy_file"])
    result = prepare(policy, options["version"], module.no_log_values)
    if not options["offline"]:
        check_priority_classes(connect(options), policy)
    return result | {"warnings": warnings_about(options["policy"], options["policy_file"])}


def main() -> None:
    run(ARGUMENT_SPEC, job, mutually_exclusive=[("policy", "policy_file")])


if __name__ == "__main__":
    main()
