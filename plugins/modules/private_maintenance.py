#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_maintenance
short_description: Take one step of a pass of maintenance (private)
description:
  - B(Private to the roles of this collection.) It may change or go in any release.
version_added: 1.1.0
author: The evenkeel.k8s developers
extends_documentation_fragment:
  - evenkeel.k8s.connection
  - evenkeel.k8s.disruption.planning
  - evenkeel.k8s.disruption.moves
  - evenkeel.k8s.disruption.live
  - evenkeel.k8s.disruption.downtime
  - evenkeel.k8s.prometheus
options:
  step:
    description:
      - V(survey) takes the lock of the pass, and puts the nodes that are left into batches. Check mode checks them.
      - V(cordon) checks the drain of a batch, waits until the pods that will stay can be spared, and cordons it.
      - V(consent) tells which entries of O(allow_downtime_for) still match.
      - V(gate) waits until the drained batch can go down, and notes what has to come back.
      - V(finish) waits until the batch is back, takes off the role's own cordons, and marks it as done.
      - V(conclude) removes the marks of a pass without an O(id), and gives up the lock.
    type: str
    required: true
    choices: [survey, cordon, consent, gate, finish, conclude]
  nodes:
    description: The names of the nodes.
    type: list
    elements: str
  selector:
    description: A label selector that chooses the nodes, or narrows O(nodes).
    type: str
  id:
    description: The name of the pass.
    type: str
  tasks:
    description: A digest of the user's tasks, which stands for a pass without an O(id).
    type: str
  batch_size:
    description: The most nodes in a batch.
    type: int
    default: 1
  before:
    description: For V(finish), what V(gate) has returned.
    type: dict
  moves:
    description: For V(gate) and V(finish), what the drain has returned.
    type: list
    elements: dict
  notes:
    description: What the step before has returned under this name.
    type: dict
  queue:
    description: For V(finish), the batches that are left. It returns them in the order that is best by then.
    type: list
    elements: list
  alerts:
    description: The query for the alerts that hold up V(cordon).
    type: str
  load_balancer_delay:
    description: Unless this is 0, V(cordon) takes the nodes out of load balancers, and waits for this many seconds.
    type: int
    default: 0
  node_timeout:
    description: How many seconds each wait may take.
    type: int
    default: 600
  holder:
    description: The name of this run of Ansible, for the lock. The action plugin sets it.
    type: str
  pid:
    description: The process for as long as which the lock is renewed. The action plugin sets it.
    type: int
  pod_selectors:
    description: &drain As in M(evenkeel.k8s.k8s_drain).
    type: list
    elements: str
    aliases: [label_selectors]
  delete_options:
    description: *drain
    type: dict
    default: {}
    suboptions:
      force: {description: *drain, type: bool, default: false}
      ignore_daemonsets: {description: *drain, type: bool, default: false}
      delete_emptydir_data: {description: *drain, type: bool, default: false}
      terminate_grace_period: {description: *drain, type: int}
      wait_timeout: {description: *drain, type: int}
      wait_sleep: {description: *drain, type: int, default: 5}
      disable_eviction: {description: *drain, type: bool, default: false}
  node_returns: {description: *drain, type: bool, default: false}
  max_evictions: {description: *drain, type: raw}
"""

EXAMPLES = r"""
- name: Find the nodes that are yet to do
  evenkeel.k8s.private_maintenance:
    step: survey
    selector: pool=web
"""


from ..module_utils._adapter import run
from ..module_utils._argument_specs import DRAIN_SPEC, PROMETHEUS_SPEC, Spec
from ..module_utils._engine.api.connection import connect
from ..module_utils._engine.maintenance.command import maintenance

ARGUMENT_SPEC: Spec = {
    **DRAIN_SPEC,
    "step": {"type": "str", "required": True, "choices": ["survey", "cordon", "consent", "gate", "finish", "conclude"]},
    "nodes": {"type": "list", "elements": "str"},
    "selector": {"type": "str"},
    "id": {"type": "str"},
    "tasks": {"type": "str"},
    "batch_size": {"type": "int", "default": 1},
    "before": {"type": "dict"},
    "moves": {"type": "list", "elements": "dict"},
    "notes": {"type": "dict"},
    "queue": {"type": "list", "elements": "list"},
    "alerts": {"type": "str"},
    "prometheus": {"type": "dict", "options": PROMETHEUS_SPEC},
    "load_balancer_delay": {"type": "int", "default": 0},
    "node_timeout": {"type": "int", "default": 600},
    "holder": {"type": "str"},
    "pid": {"type": "int"},
}


def main() -> None:
    run(
        ARGUMENT_SPEC,
        lambda module: maintenance(
            connect(module.params), module.params, check_mode=module.check_mode, progress=module.progress
        ),
    )


if __name__ == "__main__":
    main()
