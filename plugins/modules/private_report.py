#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_report
short_description: Write a role's report (private)
version_added: 1.1.0
author: The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - This action writes HTML, JSON, CSV and Markdown, in which names and messages from the cluster stay text.
options:
  role:
    description: The role whose steps have registered their results.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Write a role's report
  evenkeel.k8s.private_report:
    role: audit
"""
