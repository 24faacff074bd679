# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils._progress import follow_command
from ..plugin_utils._report.terminal import for_callback, preview_lines
from ..plugin_utils._results import Row

DOCUMENTATION = r"""
name: private_preview
short_description: Lay out a plan for the terminal (private)
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - Gives the planned moves, and the command that follows the run's progress.
positional: lease, result_format
options:
  _input:
    description: A check-mode result of M(evenkeel.k8s.k8s_deschedule), or an empty mapping.
    type: dict
    required: true
  lease:
    description: The C(kubeconfig), C(context) and C(namespace) that lead to the Lease.
    type: dict
    required: true
  result_format:
    description: The callback's result format, V(json) or V(yaml).
    type: str
    required: true
"""

EXAMPLES = r"""
value: "{{ plan | evenkeel.k8s.private_preview({'kubeconfig': '', 'context': 'prod', 'namespace': ''}, 'json') }}"
"""

RETURN = r"""
_value:
  description: A list of lines for V(json), and one text for V(yaml).
  type: raw
"""


def preview(plan: Row, lease: Row, result_format: str) -> str | list[str]:
    return for_callback(preview_lines(plan, follow_command(lease)), result_format)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"private_preview": preview}
