#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_simulate
short_description: Answer what-if questions about a cluster, and find the nodes that can go
version_added: 1.1.0
author:
  - The evenkeel.k8s developers
description:
  - Simulates the scheduler and the controllers on a live cluster or a snapshot. It needs only the right to read, and
    never changes the cluster.
  - The options combine. O(add_nodes), O(scale) and the removals happen at once. O(shrink) works on the cluster that
    they leave, and O(tolerate) and O(explain) on what is left after that.
  - A pod or a workload is named as C(name), C(namespace/name) or C(namespace/Kind/name).
  - O(node_selector) chooses the nodes that are listed, that O(tolerate) loses and that O(shrink) may remove. Pods may
    land on any node.
  - The task prints its answer as tables, and does not fail for a bad answer. Use C(failed_when) for that.
extends_documentation_fragment:
  - evenkeel.k8s.connection
  - evenkeel.k8s.scope
  - evenkeel.k8s.disruption.planning
  - evenkeel.k8s.disruption.downtime
  - evenkeel.k8s.attributes.read_only
  - evenkeel.k8s.attributes
options:
  remove_nodes:
    description: The nodes that fail now, and are deleted with their pods.
    type: list
    elements: str
  remove_selector:
    description: The same for the nodes that match this label selector, such as C(topology.kubernetes.io/zone=a).
    type: str
  add_nodes:
    description:
      - For the name of an existing node, how many more like it join.
      - A new node has its size, labels and taints, less the taints that pass, such as a cordon's. It runs its static
        pods and per-node agents, and every DaemonSet that suits it.
      - A label that holds the node's name gets the new name, so a new node reaches none of its local disks.
    type: dict
  scale:
    description: For the name of a workload, its new replica count.
    type: dict
  tolerate:
    description:
      - Tries the loss of each node with V(node), of each zone with V(zone), or of the nodes with each value of any
        other label whose key is given.
    type: list
    elements: str
  shrink:
    description:
      - Finds the nodes that M(evenkeel.k8s.k8s_drain) can empty together, when it is told to ignore DaemonSets.
      - O(surge), O(allow_downtime), O(allow_downtime_for) and O(delete_emptydir_data) are the options of that drain.
      - A node stays if data would go with it, or if a group would fall below what it needs.
      - So does a node that is not Ready, has its scale-down disabled, or has a pod of a namespace that is out of scope,
        other than a daemon. So does one with a pod that is stuck terminating, marked against disruption, excluded by
        its team or outside its window. RV(nodes) gives the reason for each.
      - A node also stays if a hard topology spread would leave a pod Pending until the drained node is deleted, which
        C(nodeTaintsPolicy=Honor) in the constraint cures.
      - With O(tolerate), enough nodes stay for the pods of each loss. If a loss leaves pods without room today, no node
        can go. A group that a loss leaves short today, such as a control plane of one node, keeps no other node in use.
    type: bool
    default: false
  delete_emptydir_data:
    description: Whether the drain that O(shrink) plans may move pods that have an emptyDir volume.
    type: bool
    default: false
  max_utilization:
    description:
      - The percentage of a node's cpu or memory, by requests, beyond which O(shrink) fills no node.
      - A node that is fuller today takes no pod, and keeps its own. After a loss of O(tolerate), nodes may fill up.
    type: int
    default: 90
    version_added: 2.0.0
  prices:
    description:
      - The price of each instance type, as the label C(node.kubernetes.io/instance-type) names it, in any one unit.
      - O(shrink) then saves the most money in place of the most nodes.
    type: dict
  explain:
    description:
      - A pod or a workload, for which to give each node's verdict and the smallest change that would place it.
      - A running pod stands for its replacement. A workload stands for a pod of it that has no place, or else for one
        more replica.
    type: str
  report:
    description:
      - The path of an HTML report to write on the controller, also in check mode, with each node before and after.
    type: path
notes:
  - Where pods compete for room or for a quota, up to 100 orders of the pods are tried, and up to 24 for each loss of
    O(tolerate). The more pods there are, the fewer. A count is the commonest among the orders that fail.
  - Preemption follows the scheduler's rules for priority, C(preemptionPolicy) and budgets. With more than ten pods in
    the queue, fewer than the scheduler's 100 nodes are weighed, so the victims may differ.
  - Lost and preempted pods give their share of a quota back, and replicas that wait for that quota may take it first.
  - A workload creates the pods that it lacks, so they need a place too. So do the pods of a node that is not Ready. A
    StatefulSet replaces such a pod only if you remove that node, and until then it counts in RV(summary.not_created).
    At most 150,000 pods are made; give a workload that lacks more another number in O(scale).
  - Terminating pods are taken to be gone. A volume that is yet to be made counts against the attach limit of its
    siblings' driver.
seealso:
  - module: evenkeel.k8s.k8s_drain
  - module: evenkeel.k8s.k8s_node_utilization
"""

EXAMPLES = r"""
- name: Fail if the cluster would not survive the loss of a zone
  evenkeel.k8s.k8s_simulate:
    tolerate: zone
  register: answer
  failed_when: answer is failed or not answer.summary.survives

- name: See whether 30 replicas fit with two more nodes
  evenkeel.k8s.k8s_simulate:
    scale: {shop/web: 30}
    add_nodes: {a-1: 2}

- name: Find the cheapest cluster that survives the loss of a zone
  evenkeel.k8s.k8s_simulate:
    shrink: true
    tolerate: zone
    prices: {small: 70, large: 150}
    report: shrink.html
"""

RETURN = r"""
summary:
  description: The answer in figures. With O(tolerate), each count includes that of the loss for which it is highest.
  returned: success
  type: dict
  contains:
    fits:
      description: Whether every pod is created and sure of a place, in every order that was tried and after every loss.
      type: bool
    unschedulable:
      description: How many pods would stay Pending.
      type: int
    already_pending:
      description: How many of those are Pending today.
      type: int
    not_created:
      description:
        - How many pods would not be created, because of a quota, a LimitRange or a PriorityClass that is gone, or
          because an ordered StatefulSet waits for an earlier pod.
      type: int
    uncertain:
      description: How many pods pass the filters that we model, but have a constraint that we cannot evaluate.
      type: int
    preempted:
      description: How many pods would be preempted.
      type: int
    outages:
      description: How many workloads would lose all their Ready pods at once.
      type: int
    survives:
      description:
        - Whether, after each loss, every workload comes back and every pod finds a place, but for pods that are tied
          to the lost nodes and those that are Pending or missing today. Null without O(tolerate).
        - A tied pod may wait only if its workload has a pod elsewhere that works today. A pod is not tied merely
          because the other nodes are cordoned or in trouble.
        - It is false too if a loss leaves a group short, or if the other changes alone fail this test. See
          RV(shortfalls).
      type: bool
    savings:
      description: The sum of the prices of the removable nodes. Null without O(prices).
      type: float
    nodes_before:
      description: How many nodes are in scope today.
      type: int
    nodes_after:
      description: How many there are after the changes and O(shrink).
      type: int
    message:
      description: The answer in words.
      type: str
caveats:
  description: Where the answer depends on the scheduler's order, or on something that we cannot model.
  returned: success
  type: list
  elements: str
unschedulable:
  description: The pods that would stay Pending. C(tied) says that no node is left which such a pod may use at all.
  returned: success
  type: list
  elements: dict
  sample:
    - {namespace: shop, pod: db-0, workload: StatefulSet/db, from_node: a-1, already_pending: false, tied: false,
       reason: 3 nodes short of cpu}
not_created:
  description: The pods that would not be created, in the same form.
  returned: success
  type: list
  elements: dict
outages:
  description: The workloads that would go down. C(recovers) says whether a replacement runs, with its data.
  returned: success
  type: list
  elements: dict
  sample: [{namespace: shop, workload: Deployment/admin, pods: 1, recovers: true}]
shortfalls:
  description:
    - The groups that the removals leave with fewer members than they need, once every pod that can come back is back.
    - A group is the control plane, the copies of a static pod such as etcd, the pods under a PodDisruptionBudget, or
      the pods of DaemonSets behind a Service that takes traffic from outside.
    - Where a budget selects only some pods of a workload, such as the primary, another pod of it can step in. Where an
      operator gives each member a workload of its own, as Rook does, their budget decides.
    - A group that is short today fails only a loss that makes it worse. O(namespaces) and O(exclude_namespaces) leave
      groups out too, but never the control plane or its static pods.
  returned: success
  type: list
  elements: dict
  version_added: 2.0.0
  sample:
    - {namespace: null, group: control plane, needs: 1, left: 0}
    - {namespace: kafka, group: PodDisruptionBudget/brokers, needs: 2, left: 1}
preempted:
  description: The pods that would be preempted.
  returned: success
  type: list
  elements: dict
  sample: [{namespace: ci, pod: runner-x7k2p, workload: Deployment/runner, node: b-1, by: shop/db-0}]
moves:
  description:
    - Where the new pods would land. A replacement has the name of the pod that it replaces.
    - C(to_node) is null for a pod that the drain of O(shrink) does not replace, such as a Job that finishes.
  returned: success
  type: list
  elements: dict
  sample: [{namespace: shop, pod: web-5d9c-x7k2p, workload: Deployment/web, from_node: a-1, to_node: b-1}]
scaled:
  description:
    - For each workload of O(scale), how many pods have a node, how many more would fit without preemption, and what
      would then run out. C(room_for) counts up to 1000, where C(runs_out) is null. It is C(admission) if every new
      pod would be refused.
  returned: success
  type: list
  elements: dict
  sample: [{namespace: shop, workload: Deployment/web, before: 6, replicas: 30, placed: 30, room_for: 4, runs_out: cpu}]
losses:
  description:
    - Each loss of O(tolerate), the worst first. C(pods), C(workloads) and C(shortfalls) have the first rows in the
      form of RV(unschedulable), RV(outages) and RV(shortfalls).
  returned: success
  type: list
  elements: dict
  sample:
    - {name: a-1, label: null, nodes: 1, survives: true, unschedulable: 0, outages: 0, pods: [], workloads: [],
       shortfalls: []}
removable:
  description: The nodes that O(shrink) found. This list is never cut.
  returned: success
  type: list
  elements: dict
  sample: [{name: a-2, instance_type: large, price: 150}]
explanation:
  description: Each node's verdict for O(explain). Those that fit come first by score, then the others by their cure.
  returned: success
  type: list
  elements: dict
  sample: [{node: a-1, fits: false, score: null, scores: {}, faults: [cordoned], cure: uncordon a-1}]
nodes:
  description:
    - Each node before and after, those that change most first. C(before) is null for a new node, and C(after) for one
      that is removed. With O(shrink), C(needed) says why the node stays.
  returned: success
  type: list
  elements: dict
  sample:
    - {name: a-1, zone: a, before: {pods: 9, requests_percent: {cpu: 40.0, memory: 22.5}}, after: null, needed: null}
truncated:
  description: For each list that was cut, how many rows were left out.
  returned: success
  type: dict
server:
  description: The address of the cluster, or C(snapshot:) and the path of the dump.
  returned: success
  type: str
"""


from ..module_utils._adapter import run
from ..module_utils._argument_specs import DOWNTIME_SPEC, PLANNING_SPEC, SCOPE_SPEC, Spec
from ..module_utils._engine.what_if.command import simulate

ARGUMENT_SPEC: Spec = {
    **SCOPE_SPEC,
    **PLANNING_SPEC,
    **DOWNTIME_SPEC,
    "remove_nodes": {"type": "list", "elements": "str"},
    "remove_selector": {"type": "str"},
    "add_nodes": {"type": "dict"},
    "scale": {"type": "dict"},
    "tolerate": {"type": "list", "elements": "str"},
    "shrink": {"type": "bool", "default": False},
    "delete_emptydir_data": {"type": "bool", "default": False},
    "max_utilization": {"type": "int", "default": 90},
    "prices": {"type": "dict"},
    "explain": {"type": "str"},
    "report": {"type": "path"},
}


def main() -> None:
    run(ARGUMENT_SPEC, lambda module: simulate(module.params))


if __name__ == "__main__":
    main()
