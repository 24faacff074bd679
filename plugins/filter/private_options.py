# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils._roles.options import options

DOCUMENTATION = r"""
name: private_options
short_description: Turn role variables into module options (private)
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - Leaves out what is empty, reads lists and mappings from text, and makes paths absolute.
options:
  _input:
    description: Mappings from an option's name to its variable's value.
    type: list
    required: true
"""

RETURN = r"""
_value:
  description: The options.
  type: dict
"""


class FilterModule:
    """Offers the filter private_options to Ansible."""

    def filters(self) -> dict[str, Callable[..., object]]:
        return {"private_options": options}
