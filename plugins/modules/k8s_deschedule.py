#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_deschedule
short_description: Rebalance pods by moves that are planned, carried out without an outage, and verified
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Evens out a cluster, and moves pods that break a taint, an affinity or a spread constraint. It needs no options, and
    can also run a policy of the descheduler or of Koordinator.
  - It evicts a pod only if a model of the scheduler puts the replacement on a node where it mends the problem.
  - It evicts through the Eviction API, several pods at a time, and follows each replacement until it is available.
    Every workload keeps an available pod, with or without a PodDisruptionBudget.
  - A single replica moves only with O(surge), or else with O(allow_downtime). See RV(moves[].downtime).
  - If a replacement fails to start, the task fails, and later runs leave the likely cause alone. See RV(holds).
  - While a replacement is being scheduled, the nodes that it should avoid may have the taint
    C(evenkeel/steer:PreferNoSchedule). This is called steering.
  - Only one run at a time acts on a cluster. It holds the Lease C(evenkeel), which shows its progress. The annotation
    C(evenkeel/paused) on that Lease stops any run before its next eviction.
extends_documentation_fragment:
  - evenkeel.k8s.connection
  - evenkeel.k8s.scope
  - evenkeel.k8s.prometheus
  - evenkeel.k8s.disruption.planning
  - evenkeel.k8s.disruption.moves
  - evenkeel.k8s.disruption.live
  - evenkeel.k8s.disruption.downtime
  - evenkeel.k8s.attributes
attributes:
  check_mode:
    details: The same planner makes all its moves in a simulation, and nothing is written to the cluster.
  idempotent:
    description: A second run changes nothing.
    support: full
    details: Unless a limit stopped the first, or the cluster has changed.
options:
  policy:
    description:
      - A policy, as a mapping or as YAML text. It may be C(descheduler/v1alpha2), C(descheduler/v1alpha1) or
        Koordinator's C(DeschedulerConfiguration), bare or inside a ConfigMap, the Helm chart's values, or an
        object that holds those, such as an Argo CD Application.
      - An empty text, mapping or file is an error, so that a policy which went missing never turns into the default.
      - Without one, the default policy keeps each node's cpu and memory requests within 10 percentage points of its
        pool's, and spreads the replicas of a workload over the nodes. It also moves pods that break a taint, a required
        affinity or a hard spread constraint.
    type: raw
  policy_file:
    description:
      - A file that holds the policy, on the host where the module runs.
    type: path
  strategies:
    description:
      - Run only these of the policy's strategies.
      - With the default policy, it can also name C(MakeRoomForPendingPods) and C(RemoveFailedPods).
    type: list
    elements: str
  band:
    description:
      - How many percentage points a node may be above or below its pool under the default policy, from 1 to 100.
      - The default is 10. A narrower band takes more moves. With any other policy, it is an error.
    type: float
    version_added: 1.1.0
  source:
    description:
      - Whether the default policy balances V(requests), which is the default, or real use by V(metrics).
      - V(metrics) needs C(metrics.k8s.io), or else O(prometheus). With any other policy, this option is an error.
    type: str
    choices: [requests, metrics]
    version_added: 1.1.0
  evictor:
    description:
      - Changes which pods are protected. These are arguments of the descheduler's DefaultEvictor, and take the place of
        the same ones in every profile of the policy.
      - "With C(evictLocalStoragePods: true), pods with an emptyDir may move. With C(ignorePvcPods: false), pods with a
        claim may."
      - A list under C(podProtections) adds to the policy's, and an empty one clears it.
    type: dict
    version_added: 1.1.0
  pool_label:
    description:
      - The node label that names a pool. Thresholds and means are taken within each pool, and a move for balance
        stays in its pool.
      - Without it, the default policy goes by the usual labels of EKS, GKE, AKS and Karpenter, and any other policy
        takes all nodes as one pool.
    type: str
  max_evictions:
    description:
      - The most pods to evict in a run, as a count or as a percentage of the cluster's pods, such as V(5%).
      - The default is the policy's C(maxNoOfPodsToEvictTotal), or else 100. Where both are set, the lower one holds.
      - With V(0), a run only removes what a killed run left behind.
    type: raw
  surge:
    default: false
  make_room:
    default: false
  approved_plan:
    description:
      - An earlier result of this module in check mode. The run then moves only the workloads in that plan, and no more
        pods of each than it lists. On another cluster, the task fails.
      - A workload surges, or has downtime, only if the plan showed that for it. A move that has nothing but a
        C(namespace), a C(workload) and perhaps a C(method) leaves downtime to O(allow_downtime).
      - An unknown key in a move, or a value that cannot be read, fails the task.
    type: dict
seealso:
  - module: evenkeel.k8s.k8s_node_utilization
  - module: evenkeel.k8s.k8s_qos_audit
  - module: evenkeel.k8s.k8s_drain
  - module: evenkeel.k8s.k8s_simulate
"""

EXAMPLES = r"""
- name: See what the default policy would do
  evenkeel.k8s.k8s_deschedule:
  check_mode: true
  register: plan

- name: Carry out that plan, and nothing more
  evenkeel.k8s.k8s_deschedule:
    approved_plan: "{{ plan }}"

- name: Balance by real use to within 5 points, and let pods with an emptyDir move too
  evenkeel.k8s.k8s_deschedule:
    source: metrics
    band: 5
    evictor: {evictLocalStoragePods: true}

- name: Let single replicas move too, by starting each replacement first
  evenkeel.k8s.k8s_deschedule:
    surge: true
  check_mode: true

- name: Relieve nodes above 60% of their cpu, five pods at a time
  evenkeel.k8s.k8s_deschedule:
    max_in_flight: 5
    exclude_namespaces: [kube-system]
    policy:
      apiVersion: descheduler/v1alpha2
      kind: DeschedulerPolicy
      profiles:
        - name: balance
          pluginConfig:
            - name: LowNodeUtilization
              args:
                thresholds: {cpu: 30}
                targetThresholds: {cpu: 60}
          plugins:
            balance:
              enabled: [LowNodeUtilization]

- name: Only make room for pods that are waiting
  evenkeel.k8s.k8s_deschedule:
    strategies: [MakeRoomForPendingPods]
"""

RETURN = r"""
summary:
  description: The run as a whole. Its totals count everything, even where O(max_rows) has cut a list.
  returned: once the cluster was reached
  type: dict
  contains:
    moves:
      description: How many pods were moved, or in a dry run would be.
      type: int
    stopped:
      description:
        - Null if the run finished its job.
        - Otherwise V(limit), V(timeout), V(busy), V(paused), V(unhealthy), V(misplaced), V(not_ready), V(preempted) or
          V(error). The last three fail the task.
      type: str
    message:
      description: What happened, in a few sentences. When nothing moved, it says why. When work is left, it names the
        option that would help most.
      type: str
    lines:
      description: The same for a terminal, and without the advice. With nothing to do, each reason has a line.
      type: list
      elements: str
      version_added: 2.0.0
    advice:
      description:
        - What would let a run do more, the cheapest first. Each entry has the C(options) to set, and the C(message)
          that a plan made with them bears out. RV(summary.message) ends with those messages.
        - There is none with O(approved_plan), or after a run that stopped for anything but a limit.
        - The search makes at most 16 plans, fewer above 2,500 pods, and only one above 20,000. So on a large cluster it
          may miss an option that would help.
      type: list
      elements: dict
      version_added: 1.1.0
    dry_run:
      description: Whether nothing was evicted because of check mode or the policy's C(dryRun).
      type: bool
    waves:
      description: The highest of RV(moves[].wave), which is how many moves had to run one after another.
      type: int
    outcomes:
      description: The moves, counted by RV(moves[].outcome).
      type: dict
    kept:
      description: How many pods were considered and stayed.
      type: int
    unresolved:
      description: How many problems are left.
      type: int
    holds:
      description: How many workloads, namespaces and nodes are held after a failure. RV(holds) lists them.
      type: int
      version_added: 2.0.0
    before:
      description:
        - The balance at the start, or null if the run was V(busy).
        - C(over) and C(under) count the nodes that are above their target, and that are under-used.
        - C(imbalance) is the standard deviation of the nodes' loads in percentage points, for whichever of the
          policy's resources is the most uneven.
      type: dict
      sample: {imbalance: 31.2, over: 2, under: 2}
    after:
      description: The same at the end.
      type: dict
    freed:
      description: The C(nodes) that HighNodeUtilization or ScaleDownBinPack emptied, and their C(allocatable).
      type: dict
moves:
  description: The moves, in their order. Those that really happened are always listed, also when the task fails.
  returned: once the cluster was reached
  type: list
  elements: dict
  contains:
    namespace:
      description: The pod's namespace.
      type: str
    pod:
      description: The pod's name.
      type: str
    workload:
      description: The workload that owns it. For a Deployment's pod that is the Deployment, and not the ReplicaSet.
      type: str
      sample: Deployment/web
    method:
      description:
        - V(evict), or V(surge) where the replacement starts first.
        - V(hand_over) where the pod's operator is asked to let it go. A rebalancing does that only for a pod that
          migrates.
        - Only in a drain, V(finish) where a Job's pod is waited for, and V(stop) where a pod is down until its node is
          back.
      type: str
      version_added: 1.1.0
    strategy:
      description: The strategy that asked for the move.
      type: str
    reason:
      description: The problem that it mends.
      type: str
    from_node:
      description: The node that the pod was on.
      type: str
    to_node:
      description: The node predicted for its replacement. Any other that mends the problem does as well.
      type: str
    landed_on:
      description: The node that its replacement really got.
      type: str
    outcome:
      description:
        - V(planned) in a dry run.
        - V(moved) if the replacement landed where it helps, and V(misplaced) if it landed elsewhere.
        - V(removed) if the pod needed no replacement, as when it had failed.
        - V(stopped), only in a drain, if the pod is down until its node is back.
        - V(not_ready) if the replacement was not available in time, or failed before the run ended.
        - V(unknown) if the run ended before it could tell.
        - V(rolled_back) if a surge did not work and the old pod stayed. That does not count as a move.
        - V(refused) if the cluster would not evict the pod. That does not count as a move.
      type: str
    downtime:
      description: Whether it interrupts a single replica, a Service's only endpoint or a Job.
      type: bool
    wave:
      description:
        - From 1. It is one more than the highest wave of any move that had ended when this one started.
        - So the moves of one wave were all in flight together.
      type: int
    replacement:
      description: The name of its replacement.
      returned: in a real run
      type: str
    evicted_at:
      description: When it was evicted, or when its surge began.
      returned: in a real run
      type: str
    finished_at:
      description: When its outcome was known.
      returned: in a real run
      type: str
    note:
      description: What went wrong, if anything did, or why requests may fail during the move.
      returned: in a real run, and in a plan where there is something to say
      type: str
    retries:
      description: How many replacements a surge sent back to the scheduler from nodes where they would not help.
      returned: in a real run
      type: int
      version_added: 1.1.0
kept:
  description: The pods that a strategy would have moved but that stayed, by reason, the commonest first.
  returned: once the cluster was reached
  type: list
  elements: dict
  contains:
    reason:
      description: Why they stayed, in a few words.
      type: str
      sample: single replica
    count:
      description: How many pods.
      type: int
    examples:
      description: Five of these pods, or all with O(max_rows=0). Each has C(namespace), C(pod), C(node), C(strategy)
        and C(detail).
      type: list
      elements: dict
unresolved:
  description: The problems that are left.
  returned: once the cluster was reached
  type: list
  elements: dict
  contains:
    strategy:
      description: The strategy that found it.
      type: str
    node:
      description: The node that it concerns, if it is one.
      type: str
    namespace:
      description: The namespace of the pod that it concerns, if it is one.
      type: str
    pod:
      description: That pod.
      type: str
    problem:
      description: What is wrong.
      type: str
    reason:
      description: Why it was not mended.
      type: str
nodes:
  description: The nodes, those over their target first.
  returned: once the cluster was reached
  type: list
  elements: dict
  contains:
    name:
      description: The node's name.
      type: str
    pool:
      description: Its pool, if it has one.
      type: str
    source:
      description: Whether its state goes by V(requests) or by V(metrics). Null if the policy leaves it out.
      type: str
    thresholds:
      description: The percentages below which it was under-used at the start.
      type: dict
    target_thresholds:
      description: The percentages above which it was over its target at the start.
      type: dict
    before:
      description: Its C(state), its number of C(pods), and its C(requests_percent) and C(usage_percent) by resource.
      type: dict
    after:
      description: The same at the end.
      type: dict
holds:
  description:
    - What is left alone because a pod failed to start there, in this run or before it.
    - A hold ends by itself when its cause has gone.
  returned: once the cluster was reached
  type: list
  elements: dict
  version_added: 1.1.0
  contains:
    scope:
      description: V(workload) or V(namespace), whose pods stay, or V(node), to which no pod is sent.
      type: str
    name:
      description: What is held.
      type: str
      sample: shop/Deployment/web
    reason:
      description: The failure.
      type: str
    since:
      description: When the pod that failed was created.
      type: str
    lift:
      description: The command that ends the hold at once.
      type: str
hot_nodes:
  description: The nodes that were hot by real use at the start, as M(evenkeel.k8s.k8s_node_utilization) returns them.
  returned: once the cluster was reached
  type: list
  elements: dict
  version_added: 1.1.0
pending:
  description: The pods that were Pending at the start, by cause, as M(evenkeel.k8s.k8s_node_utilization) returns them.
  returned: once the cluster was reached
  type: list
  elements: dict
  version_added: 1.1.0
not_applying:
  description: Notes on the policy, such as each key that has no effect here, and why.
  returned: once the cluster was reached
  type: list
  elements: str
truncated:
  description: For each list that was cut, how many rows were left out.
  returned: once the cluster was reached
  type: dict
server:
  description: The address of the cluster.
  returned: once the cluster was reached
  type: str
cluster:
  description: The UID of its namespace C(kube-system), as O(expect_cluster) takes it.
  returned: once the cluster was reached
  type: str
"""


from ..module_utils._adapter import run
from ..module_utils._argument_specs import (
    DOWNTIME_SPEC,
    LIVE_SPEC,
    MOVES_SPEC,
    PLANNING_SPEC,
    PROMETHEUS_SPEC,
    SCOPE_SPEC,
    Spec,
)
from ..module_utils._engine.rebalance.command import deschedule

ARGUMENT_SPEC: Spec = {
    **SCOPE_SPEC,
    **PLANNING_SPEC,
    **MOVES_SPEC,
    **LIVE_SPEC,
    **DOWNTIME_SPEC,
    "surge": PLANNING_SPEC["surge"] | {"default": False},
    "make_room": MOVES_SPEC["make_room"] | {"default": False},
    "policy": {"type": "raw"},
    "policy_file": {"type": "path"},
    "strategies": {"type": "list", "elements": "str"},
    "band": {"type": "float"},
    "source": {"type": "str", "choices": ["requests", "metrics"]},
    "evictor": {"type": "dict"},
    "pool_label": {"type": "str"},
    "prometheus": {"type": "dict", "options": PROMETHEUS_SPEC},
    "max_evictions": {"type": "raw"},
    "approved_plan": {"type": "dict"},
}


def main() -> None:
    run(
        ARGUMENT_SPEC,
        lambda module: deschedule(
            module.params, check_mode=module.check_mode, with_diff=module.diff_mode, progress=module.progress
        ),
    )


if __name__ == "__main__":
    main()
