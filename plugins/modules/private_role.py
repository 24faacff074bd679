#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_role
short_description: Take a step of a role on the controller (private)
version_added: 2.0.0
author: The evenkeel.k8s developers
description:
  - Private to this collection's roles. It may change in any release.
options:
  step:
    description:
      - V(spelling) fails if a variable is a near miss of one of ours, and offers the right name. It also checks
        the variables that all roles share.
      - V(review) fails if another host of the play has planned for the same cluster, or would save to the same file.
      - V(verdict) only returns as C(verdict) why the job must fail.
      - V(summary) prints tables, publishes the summaries, and returns as C(verdict) why the job must fail.
      - V(save) writes the plan of a dry run to the file that C(rebalance_save_plan) names.
      - V(clusters) prints one table of all hosts, once the last has its summary.
    type: str
    required: true
    choices: [spelling, review, verdict, summary, save, clusters]
  prefixes:
    description: For V(spelling), how the names start that this run reads, also those of the roles that it will include.
    type: list
    elements: str
  show:
    description: For V(review), whether to print the plan.
    type: bool
  role:
    description: For V(verdict), V(summary) and V(clusters), the role whose steps have registered their results.
    type: str
"""

EXAMPLES = r"""
- name: Show and publish a role's results
  evenkeel.k8s.private_role:
    step: summary
    role: audit
"""
