# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils._report.files import content
from ..plugin_utils._results import Results, Row

DOCUMENTATION = r"""
name: private_report
short_description: Render one file of a role's report (private)
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - Gives HTML, JSON, CSV or Markdown, in which names and messages from the cluster stay text.
positional: file_name
options:
  _input:
    description: What the role's steps registered.
    type: dict
    required: true
  file_name:
    description: The file's name.
    type: str
    required: true
"""

EXAMPLES = r"""
value: "{{ results | evenkeel.k8s.private_report('rebalance.html') }}"
"""

RETURN = r"""
_value:
  description: The file's content.
  type: str
"""


def report(registered: Row, file_name: str) -> str:
    return content(Results.read(registered), file_name)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"private_report": report}
