#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_spelling
short_description: Refuse a misspelt role variable (private)
version_added: 1.1.0
author: The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
  - This action fails if a variable is a near miss of one of ours, and offers the right name.
options:
  prefixes:
    description: How the names start that this run reads, also those of the roles that it will include.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Refuse a misspelt role variable
  evenkeel.k8s.private_spelling:
    prefixes: [audit_]
"""
