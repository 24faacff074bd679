#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_report
short_description: Write a role's report, and push its metrics (private)
version_added: 1.1.0
author: The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - A task gives only O(role). The action renders the report, and gives the module the other options.
options:
  role:
    description: The role whose steps have registered their results.
    type: str
  folder:
    description: Where the latest report is, with the dated ones in C(history).
    type: path
    version_added: 2.0.0
  series:
    description: How the names of this kind of run's dated reports start.
    type: str
    version_added: 2.0.0
  metrics:
    description: The name of the file of metrics, which has no dated copy.
    type: str
    version_added: 2.0.0
  keep:
    description: How many dated reports to keep, with this run's.
    type: int
    version_added: 2.0.0
  files:
    description: The text of each file, by its name. Without it, the module returns what earlier runs have left.
    type: dict
    version_added: 2.0.0
  time:
    description: When the run ended.
    type: str
    version_added: 2.0.0
  figures:
    description: What later runs show of this one.
    type: str
    version_added: 2.0.0
"""

EXAMPLES = r"""
- name: Write a role's report
  evenkeel.k8s.private_report:
    role: audit
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._report_folder import ReportFolder

ARGUMENT_SPEC = {
    "role": {"type": "str"},
    "folder": {"type": "path"},
    "series": {"type": "str"},
    "metrics": {"type": "str"},
    "keep": {"type": "int"},
    # Ansible would copy the whole report into the system's log.
    "files": {"type": "dict", "no_log": True},
    "time": {"type": "str"},
    "figures": {"type": "str"},
}


def main() -> None:
    module = AnsibleModule(ARGUMENT_SPEC)  # type: ignore[no-untyped-call]
    given = module.params
    folder = ReportFolder(given["folder"], given["series"], given["metrics"], given["keep"])
    try:
        if given["files"] is None:
            module.exit_json(metrics=folder.earlier_metrics(), figures=folder.earlier_figures())
        folder.write(given["files"], given["time"], given["figures"])
    except OSError as error:
        module.fail_json(f"Cannot write the report to {given['folder']}: {error}.")
    module.exit_json()


if __name__ == "__main__":
    main()
