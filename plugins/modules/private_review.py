#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_review
short_description: Review the plan of the role rebalance (private)
version_added: 1.1.0
author: The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - This action fails if another host of the play has planned for the same cluster.
options:
  show:
    description: Whether to print the plan.
    type: bool
    required: true
"""

EXAMPLES = r"""
- name: Review the plan of the role rebalance
  evenkeel.k8s.private_review:
    show: true
"""
