# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils._roles.settings import settings

DOCUMENTATION = r"""
name: private_settings
short_description: Check a role's own variables (private)
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - Settles which steps run, and where the report goes.
positional: role, host, tags
options:
  _input:
    description: The variables, without the role's prefix.
    type: dict
    required: true
  role:
    description: The role's name.
    type: str
    required: true
  host:
    description: The inventory host.
    type: str
    required: true
  tags:
    description: The tags that the run asks for.
    type: list
"""

RETURN = r"""
_value:
  description: The switches, and the report's folder and files.
  type: dict
"""


class FilterModule:
    """Offers the filter private_settings to Ansible."""

    def filters(self) -> dict[str, Callable[..., object]]:
        return {"private_settings": settings}
