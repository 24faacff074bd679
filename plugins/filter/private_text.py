# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils._report.terminal import for_callback, result_lines
from ..plugin_utils._results import Results, Row

DOCUMENTATION = r"""
name: private_text
short_description: Lay out a role's results for the terminal (private)
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - Gives a few sentences and short tables.
positional: result_format
options:
  _input:
    description: What the role's steps registered.
    type: dict
    required: true
  result_format:
    description: The callback's result format, V(json) or V(yaml).
    type: str
    required: true
"""

EXAMPLES = r"""
value: "{{ results | evenkeel.k8s.private_text('json') }}"
"""

RETURN = r"""
_value:
  description: A list of lines for V(json), and one text for V(yaml).
  type: raw
"""


def text(registered: Row, result_format: str) -> str | list[str]:
    return for_callback(result_lines(Results.read(registered)), result_format)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"private_text": text}
