# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils._twins import twins

DOCUMENTATION = r"""
name: private_twins
short_description: Find the hosts that are one cluster (private)
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - Compares the UIDs of C(kube-system), or the servers where a UID is unknown.
positional: own
options:
  _input:
    description: The C(host), C(cluster) and C(server) of each host.
    type: list
    required: true
  own:
    description: Those of this host.
    type: dict
    required: true
"""

EXAMPLES = r"""
value: "{{ identities | evenkeel.k8s.private_twins(identities[0]) }}"
"""

RETURN = r"""
_value:
  description: The hosts of this host's cluster, itself included.
  type: list
"""


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"private_twins": twins}
