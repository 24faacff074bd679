# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the modules do in check mode and in diff mode."""

from __future__ import annotations


class ModuleDocFragment:
    """A module that changes the cluster adds its own details. One that only reads lists READ_ONLY first."""

    DOCUMENTATION = r"""
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
  diff_mode:
    description: Returns what has changed in diff mode.
    support: full
"""

    READ_ONLY = r"""
attributes:
  check_mode:
    details: It only reads the cluster, so check mode makes no difference.
  diff_mode:
    support: N/A
    details: It changes nothing.
"""
