# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils._report.wording import printable
from ..plugin_utils._results import Results, Row

DOCUMENTATION = r"""
name: private_verdict
short_description: Say why a job must fail (private)
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - Judges the results whose tasks were let pass, so that Ansible would not print them whole.
options:
  _input:
    description: What the role's steps registered.
    type: dict
    required: true
"""

EXAMPLES = r"""
value: "{{ results | evenkeel.k8s.private_verdict }}"
"""

RETURN = r"""
_value:
  description: The reason, or empty text.
  type: str
"""


def verdict(registered: Row) -> str:
    return printable(Results.read(registered).verdict)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"private_verdict": verdict}
