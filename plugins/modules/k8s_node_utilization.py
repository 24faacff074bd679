#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_node_utilization
short_description: Report requests, limits and real use for each node, pool and zone
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Shows how full the nodes are, and changes nothing. It reports the allocatable, requests, limits and real use of
    every resource, for each node, pool and zone, and for the whole cluster.
  - It says whether each node is too full or too empty, as the strategy LowNodeUtilization would, and how much of its
    load could be moved.
  - It also gives one figure for how uneven the nodes are, the largest pod that still fits, and the free capacity that
    is too scattered to use.
  - Real use comes from C(metrics.k8s.io). Without it, use is null and the module warns that it is unknown.
  - Amounts are integers. They are millicores for cpu, bytes for memory and storage, and units for the rest.
extends_documentation_fragment:
  - evenkeel.k8s.connection
  - evenkeel.k8s.scope
  - evenkeel.k8s.attributes.read_only
  - evenkeel.k8s.attributes
options:
  thresholds:
    description:
      - Percentages of allocatable, by resource. A node at or below all of them is V(under).
      - Give it with O(target_thresholds), for the same resources. With neither, the default policy's apply, which are
        10 points below and above the load of the node's pool, for cpu and memory. A node is then V(under) if either
        is below its threshold.
    type: dict
  target_thresholds:
    description:
      - Percentages of allocatable, by resource. A node above any of them is V(over).
    type: dict
  source:
    description:
      - Whether states go by V(requests), or by the real use of cpu and memory from V(metrics).
      - Where no node has metrics, they go by requests, with a warning.
    type: str
    choices: [requests, metrics]
    default: requests
  pool_label:
    description:
      - The node label that names a pool. By default, the usual labels of EKS, GKE, AKS and Karpenter.
    type: str
notes:
  - Requests and limits equal those of C(kubectl describe node), with one exception. Resources that are set for a pod as
    a whole count here, as they do for the scheduler, while kubectl 1.34 leaves them out.
  - States go by requests without those of terminating pods. A node that is cordoned is never V(under), and one that is
    not Ready is never judged.
  - A node's totals count the pods of every namespace. O(namespaces) and O(exclude_namespaces) only narrow which pods
    are named as the heaviest, or counted as movable.
  - It needs the right to list nodes and pods, and warns of each other kind that it may not list.
seealso:
  - module: evenkeel.k8s.k8s_qos_audit
  - module: evenkeel.k8s.k8s_deschedule
"""

EXAMPLES = r"""
- name: See the cluster as the default policy does
  evenkeel.k8s.k8s_node_utilization:
  register: cluster

- name: Find the workers that are hot by real use
  evenkeel.k8s.k8s_node_utilization:
    node_selector: "!node-role.kubernetes.io/control-plane"
    source: metrics
    thresholds: {cpu: 20, memory: 20}
    target_thresholds: {cpu: 70, memory: 80}
  register: workers

- name: Name them
  ansible.builtin.debug:
    msg: "{{ workers.nodes | selectattr('state', 'eq', 'over') | map(attribute='name') }}"

- name: Report on a dump
  evenkeel.k8s.k8s_node_utilization:
    snapshot: cluster.json
"""

RETURN = r"""
summary:
  description: Totals for all the nodes in scope, even where a list is cut. Beside the fields below, it has those of a
    node from RV(nodes[].allocatable) to RV(nodes[].immovable), added up.
  returned: success
  type: dict
  contains:
    nodes:
      description: How many nodes there are.
      type: int
    states:
      description: Nodes by state.
      type: dict
      sample: {over: 2, under: 1, normal: 9}
    taking_pods:
      description: How many nodes can take an ordinary pod.
      type: int
    measured_nodes:
      description: How many nodes have a current sample of their use. C(usage) and C(usage_percent) cover only those.
      type: int
    imbalance:
      description: The standard deviation of the nodes' loads in percentage points, for the resource of the
        thresholds where it is largest. 0 is even.
      type: float
    free:
      description: What is not requested, on the nodes that are open to ordinary pods.
      type: dict
    stranded:
      description: The part of RV(summary.free) on nodes that have no room left for RV(summary.typical_pod).
      type: dict
      sample: {cpu: 3500, memory: 41943040}
    largest_pod:
      description: For each resource, the node with the most of it free, and the largest pod that fits there.
      type: dict
      sample: {cpu: {node: a, cpu: 3000, memory: 1073741824}, memory: {node: b, cpu: 500, memory: 8589934592}}
    typical_pod:
      description: What the average pod requests, of cpu and of memory.
      type: dict
    source:
      description: What the states go by, V(requests) or V(metrics).
      type: str
    virtual_nodes:
      description: How many virtual nodes there are, such as Fargate's. They are left out of all other figures.
      type: int
nodes:
  description: The nodes that are over, the fullest first; then those that are under, the emptiest first; then the rest.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: Its name.
      type: str
    pool:
      description: Its pool, or null.
      type: str
    zone:
      description: Its zone, or null.
      type: str
    state:
      description: V(under), V(normal) or V(over).
      type: str
    left_out:
      description: Why LowNodeUtilization does not judge it, or null. Such a node is V(normal).
      type: str
      sample: not Ready
    thresholds:
      description: The percentages at or below which it is under. Null if it is left out.
      type: dict
    target_thresholds:
      description: The percentages above which it is over. Null if it is left out.
      type: dict
    takes_pods:
      description: Whether it can take a pod that has no tolerations.
      type: bool
    refusal:
      description: Why it cannot take such a pod, or null.
      type: str
      sample: cordoned
    allocatable:
      description: What it offers, by resource.
      type: dict
      sample: {cpu: 4000, memory: 17179869184, pods: 110, nvidia.com/gpu: 2}
    requests:
      description: What its unfinished pods request, by resource. C(pods) is their number.
      type: dict
    limits:
      description: The sum of the limits that they set, by resource. A container without one adds nothing.
      type: dict
    usage:
      description: Its real use of cpu and memory, or null if there is no sample from the last five minutes.
      type: dict
    requests_percent:
      description: Requests as a percentage of allocatable, by resource.
      type: dict
      sample: {cpu: 82.5, memory: 40.1, pods: 21.8}
    limits_percent:
      description: Limits as a percentage of allocatable, by resource.
      type: dict
    usage_percent:
      description: Use as a percentage of allocatable, by resource, or null if that is unknown.
      type: dict
    overcommitted:
      description: The resources whose limits or requests exceed allocatable.
      type: list
      elements: str
    movable_percent:
      description: The percentage of its requests, by resource, that the default policy may move at all. Each pod is
        taken alone, and may have nowhere to go.
      type: dict
      sample: {cpu: 60.0, memory: 48.2, pods: 50.0}
    immovable:
      description: The pods that the default policy may not move, counted by the reason.
      type: dict
    heaviest_pods:
      description: The three pods in scope that take the largest share of any resource, by O(source) or by real use.
      type: list
      elements: dict
      sample: [{pod: shop/db-0, requests: {cpu: 2000, memory: 4294967296}, usage: {cpu: 350, memory: 3221225472}}]
pools:
  description:
    - Each pool's C(name), and for its nodes the fields of RV(summary) up to RV(summary.largest_pod).
    - Nodes in no pool have the name C(""). The list is empty if no node has a pool.
  returned: success
  type: list
  elements: dict
zones:
  description: The same for each zone.
  returned: success
  type: list
  elements: dict
hot_nodes:
  description: The nodes that really use more than 80% of their cpu or memory, the hottest first. Empty without metrics.
  returned: success
  type: list
  elements: dict
  version_added: 1.1.0
  contains:
    name:
      description: The node's name.
      type: str
    resource:
      description: V(cpu) or V(memory). A node that is hot by both has two rows.
      type: str
    usage_percent:
      description: Its use of that resource, as a percentage of allocatable.
      type: float
    requests_percent:
      description: The same for its requests.
      type: float
    heaviest_pods:
      description: The three pods of any namespace that use most of that resource, as in RV(nodes[].heaviest_pods).
      type: list
      elements: dict
pending:
  description:
    - The Pending pods in scope by cause, the commonest first.
    - A pod that has a node counts only once it is five minutes old.
  returned: success
  type: list
  elements: dict
  version_added: 1.1.0
  contains:
    reason:
      description: The cause. For a pod without a node, it is the scheduler's filter that rules out the last of the
        nodes. For a pod that has one, it is the kubelet's reason, such as C(ImagePullBackOff).
      type: str
      sample: no node fits it (short of cpu)
    count:
      description: How many pods.
      type: int
    example:
      description: The namespace and name of one of them.
      type: str
truncated:
  description: For each list that was cut, how many rows were left out.
  returned: success
  type: dict
  sample: {nodes: 4500}
server:
  description: The address of the cluster, or C(snapshot:) and the path of the dump.
  returned: success
  type: str
cluster:
  description: The UID of its namespace C(kube-system), or null if that could not be read.
  returned: success
  type: str
  version_added: 1.1.0
"""


from ..module_utils._adapter import run
from ..module_utils._argument_specs import SCOPE_SPEC, Spec
from ..module_utils._engine.utilization.command import node_utilization

ARGUMENT_SPEC: Spec = {
    **SCOPE_SPEC,
    "thresholds": {"type": "dict"},
    "target_thresholds": {"type": "dict"},
    "source": {"type": "str", "choices": ["requests", "metrics"], "default": "requests"},
    "pool_label": {"type": "str"},
}


def main() -> None:
    run(ARGUMENT_SPEC, lambda module: node_utilization(module.params))


if __name__ == "__main__":
    main()
