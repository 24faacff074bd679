#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_plan
short_description: Save the plan of the role rebalance (private)
version_added: 1.1.0
author: The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - This action writes the plan of a dry run to the file that C(rebalance_save_plan) names, on the controller.
"""

EXAMPLES = r"""
- name: Save the plan
  evenkeel.k8s.private_plan:
"""
