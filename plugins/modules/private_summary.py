#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_summary
short_description: Show and publish a role's results (private)
version_added: 1.1.0
author: The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - This action prints tables, publishes the summaries, and returns as C(verdict) why the job must fail.
options:
  role:
    description: The role whose steps have registered their results.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Show and publish a role's results
  evenkeel.k8s.private_summary:
    role: audit
"""
