# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils._results import Results, Row
from ..plugin_utils._stats import stats

DOCUMENTATION = r"""
name: private_stats
short_description: Choose what a role publishes (private)
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - Gives the summaries, and the plan of a check run, each under the name of its host.
options:
  _input:
    description: What the role's steps registered.
    type: dict
    required: true
"""

EXAMPLES = r"""
value: "{{ results | evenkeel.k8s.private_stats }}"
"""

RETURN = r"""
_value:
  description: The data for M(ansible.builtin.set_stats).
  type: dict
"""


def published(registered: Row) -> Row:
    return stats(Results.read(registered))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"private_stats": published}
