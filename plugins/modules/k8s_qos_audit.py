#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_qos_audit
short_description: Audit the requests, limits, QoS classes and budgets of workloads
version_added: 1.0.0
author:
  - The evenkeel.k8s developers
description:
  - Looks for what gets a workload killed, evicted or stuck in a drain, and changes nothing.
  - Reports each workload's QoS class and what keeps it from the next one, each container's C(oom_score_adj), and the
    order in which each node's kubelet would evict under memory pressure.
  - Checks requests, limits, real use, budgets and the spread of replicas, and gives each finding with its evidence and
    a remedy. With O(prometheus), it also suggests requests and limits. Critical pods and those in
    C(kube-system) get those only if O(namespaces) names their namespace.
  - Real use comes from C(metrics.k8s.io) or from Prometheus. With neither, the checks that need it are skipped.
  - The annotation C(evenkeel/audit-ignore), on a workload or its pods, exempts it from the checks that it lists, or
    from C(all).
extends_documentation_fragment:
  - evenkeel.k8s.connection
  - evenkeel.k8s.scope
  - evenkeel.k8s.prometheus.history
  - evenkeel.k8s.attributes.read_only
  - evenkeel.k8s.attributes
options:
  checks:
    description:
      - The checks to run, or V(all). By default, all run but V(unbounded-ephemeral-storage), which nearly every
        workload fails. For the same reason, an emptyDir on disk is a finding only when this option is given.
      - The manual's page on the audit describes each check. A name that is no check fails with the list of all.
    type: list
    elements: str
  fail_on:
    description:
      - Fail if any finding has this severity or a higher one. The failed task still returns everything.
    type: str
    choices: [info, warning, critical]
  sizing:
    description:
      - Tunes the requests and limits that are suggested with O(prometheus).
      - In KRR, the like settings are C(cpu_percentile), C(memory_buffer_percentage), C(cpu_min_value) and
        C(memory_min_value). In the Vertical Pod Autoscaler, they are C(--target-cpu-percentile),
        C(--recommendation-margin-fraction), C(minAllowed) and C(controlledValues).
      - There is no percentile for memory, no maximum beyond a LimitRange's, and no setting for the raise after an OOM
        kill.
    type: dict
    version_added: 2.0.0
    suboptions:
      cpu_percentile:
        description: The percentile of a container's cpu use that its request covers, from 50 to 100.
        type: float
        default: 95
      cpu_headroom:
        description: The percentage that is added to that, from 0 to 300.
        type: int
        default: 0
      memory_headroom:
        description: The percentage by which a memory request is above the peak, from 0 to 300.
        type: int
        default: 15
      min_cpu:
        description: The least cpu request that is suggested, from V(1m) to V(4).
        type: str
        default: 10m
      min_memory:
        description: The least memory request that is suggested, from V(8Mi) to V(16Gi).
        type: str
        default: 16Mi
      limits:
        description:
          - V(raise) changes only a limit that is too tight. V(keep) changes none, and no request then passes its limit.
          - V(set) also adds and lowers memory limits. Even so, a program that sizes itself by its limit, such as a JVM,
            keeps that limit. One that declares a size, such as with C(-Xmx), keeps room for it.
          - With V(set), a missing limit becomes the request, and one above twice the request comes down to that. That
            needs a start-up in the history. A limit that we set is at least 15% above the peak, whatever the headroom.
          - The programs that size themselves are a JVM, Node.js, .NET and MongoDB where they declare no size, and any
            that has a C(resourceFieldRef) to C(limits.memory). So is one whose size we cannot read, as in
            C(-Xmx$(HEAP)).
          - A size is declared by C(-Xmx), C(-XX:MaxHeapSize), C(--max-old-space-size), C(GOMEMLIMIT), Redis's
            C(--maxmemory), memcached's C(-m), C(--wiredTigerCacheSizeGB), C(shared_buffers) or
            C(--innodb-buffer-pool-size). The limit keeps room for that size plus the peak, plus 15%.
        type: str
        choices: [keep, raise, set]
        default: raise
notes:
  - Only a pod shows what admission adds, so a workload is judged by its newest pod and not by its template. One that
    has no pod, such as a CronJob between runs, is not checked, unless a finished pod of it was OOM-killed.
  - The checks of requests and limits cover app containers and sidecars. A pod-level value or a LimitRange's default
    counts as set. An empty pod-level C(resources) counts as missing, since Kubernetes 1.34 classes it as BestEffort.
  - DaemonSets, Jobs, static pods and bare pods need no budget and no spread. Critical and static pods need no memory
    limit, and a C(system-node-critical) pod has too weak a class only if it is BestEffort.
  - Use is that of the busiest replica. It comes from Prometheus if that has any history, and otherwise from one sample
    of C(metrics.k8s.io) that is at most five minutes old. One sample cannot show peaks, so it gives no patch and never
    advises a lower request.
  - It needs the right to list nodes and pods, and warns of each other kind that it may not list.
seealso:
  - module: evenkeel.k8s.k8s_rightsize
  - module: evenkeel.k8s.k8s_node_utilization
  - module: evenkeel.k8s.k8s_deschedule
"""

EXAMPLES = r"""
- name: Audit the cluster
  evenkeel.k8s.k8s_qos_audit:
    exclude_namespaces: [kube-system]
  register: audit

- name: Stop the pipeline if a drain would hang
  evenkeel.k8s.k8s_qos_audit:
    checks: [blocking-budget, overlapping-budgets]
    fail_on: critical

- name: Size the shop's workloads by their last two weeks
  evenkeel.k8s.k8s_qos_audit:
    namespaces: [shop]
    prometheus:
      url: https://prometheus.example.com
      token: "{{ prometheus_token }}"
      window: 2w
    sizing: {cpu_percentile: 99, min_memory: 64Mi}
  register: sizing
"""

RETURN = r"""
summary:
  description: Totals, which count everything in scope even when a list is cut.
  returned: success, or failure through O(fail_on)
  type: dict
  contains:
    qos:
      description: Unfinished pods by class.
      type: dict
      sample: {Guaranteed: 4, Burstable: 120, BestEffort: 7}
    pods:
      description: How many unfinished pods were audited.
      type: int
    workloads:
      description: How many workloads were audited.
      type: int
    nodes:
      description: How many nodes were audited.
      type: int
    findings:
      description: How many findings there are.
      type: int
    by_severity:
      description: Findings by severity.
      type: dict
      sample: {critical: 1, warning: 12, info: 30}
    by_check:
      description: Findings by check, worst first, for the checks that found any.
      type: dict
      sample: {oom-killed: 1, missing-budget: 12}
    exempted:
      description: How many findings an annotation silenced.
      type: int
    skipped:
      description: The checks that could not run, each with the reason.
      type: dict
      sample: {memory-near-limit: pod use is unknown}
    patches:
      description: How many workloads have a patch.
      type: int
    patching:
      description:
        - One line on how many nodes the playbook C(maintenance) could patch with default settings, and what is in the
          way. Of more than 24 nodes, or where room is tight, it tries a sample.
        - It is null if O(checks) or O(namespaces) is given, or if we may not list workloads, Services or budgets.
      type: str
      version_added: 2.0.0
    usage:
      description: The best source of real use that there was, V(history), V(metrics) or V(unknown).
      type: str
    sizing:
      description: What the suggestions add up to.
      type: dict
      version_added: 1.1.0
      contains:
        needed:
          description: By how much they raise what the scheduler sets aside for the pods, in millicores and bytes.
          type: dict
          sample: {cpu: 2400, memory: 0}
        freed:
          description: By how much they lower it. An init container's request can keep that below the sum of the rows.
          type: dict
        message:
          description: The same in words. Without history, what recent use shows, and how to get history.
          type: str
suggestions:
  description: Each size that does not fit its use. First come containers at their limit, then the under-requested.
  returned: success, or failure through O(fail_on)
  type: list
  elements: dict
  version_added: 1.1.0
  contains:
    namespace:
      description: The workload's namespace.
      type: str
    workload:
      description: Its kind and name.
      type: str
    container:
      description: The container's name.
      type: str
    resource:
      description: V(cpu) or V(memory).
      type: str
    pods:
      description: How many unfinished pods the workload has in scope.
      type: int
    request:
      description: Today's request, or null.
      type: str
    limit:
      description: Today's limit, or null.
      type: str
    suggested_request:
      description: The request that is suggested. Null where the gap cannot be closed, and the evidence says why.
      type: str
    suggested_limit:
      description: The limit that is suggested, or null.
      type: str
    evidence:
      description: What was measured.
      type: str
      sample: uses 480m of cpu (p95 over 7d); throttled at its limit
    set_in:
      description: As RV(workloads[].set_in).
      type: str
      version_added: 2.0.0
findings:
  description: What the checks found, the most severe first. A check gives at most one for each workload or node.
  returned: success, or failure through O(fail_on)
  type: list
  elements: dict
  contains:
    id:
      description: A name for the finding. It is the same in every run, whichever pods the workload has.
      type: str
      sample: oom-killed:shop/Deployment/web
    check:
      description: The name of the check.
      type: str
    severity:
      description: V(critical), V(warning) or V(info).
      type: str
    namespace:
      description: The workload's namespace, or null for a node.
      type: str
    workload:
      description: Its kind and name, or null for a node.
      type: str
      sample: Deployment/web
    node:
      description: The node's name, or null for a workload.
      type: str
    evidence:
      description: What was seen.
      type: str
    remedy:
      description: What to do about it.
      type: str
workloads:
  description: Each workload as its newest pod shows it, those with the most severe findings first.
  returned: success, or failure through O(fail_on)
  type: list
  elements: dict
  contains:
    namespace:
      description: Its namespace.
      type: str
    workload:
      description: Its kind and name. The static pods of one manifest form a C(StaticPod).
      type: str
      sample: Deployment/web
    pods:
      description: How many unfinished pods it has in scope.
      type: int
    qos:
      description: V(Guaranteed), V(Burstable) or V(BestEffort).
      type: str
    next_qos:
      description: The next better QoS class, or null for a Guaranteed workload.
      type: str
    held_back_by:
      description: The containers and fields that keep it from that class, or null.
      type: str
      sample: "app: limits.memory is not set; app: requests.cpu is 100m, below the limit of 1"
    containers:
      description: Its containers, init containers first.
      type: list
      elements: dict
      contains:
        name:
          description: Its name.
          type: str
        role:
          description: V(app), V(sidecar) or V(init).
          type: str
        injected:
          description: True for a container that a webhook added, and that the workload's template lacks.
          returned: for such a container
          type: bool
          version_added: 1.1.0
        requests:
          description: Its cpu and memory requests, as rounded quantities.
          type: dict
          sample: {cpu: 100m, memory: 64Mi}
        limits:
          description: Its cpu and memory limits, as rounded quantities.
          type: dict
        usage:
          description: What its busiest replica uses. With history, cpu at a percentile and memory at its peak.
          returned: when it was measured
          type: dict
        suggested_resources:
          description: Its whole field C(resources) with the suggested values, to paste into Helm values or a manifest.
          returned: when it has a suggestion
          type: dict
          sample: {requests: {cpu: 300m, memory: 230Mi}, limits: {memory: 1Gi}}
          version_added: 2.0.0
        oom_score_adj:
          description:
            - From -997 to 1000. The higher it is, the sooner the kernel kills the container when memory runs out.
            - It is -997 for Guaranteed and C(system-node-critical) pods, and 1000 for BestEffort. Otherwise it is 1000
              less the memory request in thousandths of the node's capacity, within 3 to 999.
            - It is given for the largest node that runs the workload, and is null for a Burstable pod without a node.
          type: int
        pinned_cores:
          description: The cores that a kubelet with the static CPU manager would give to it alone, or 0. The API does
            not show whether a kubelet has that manager.
          type: int
    findings:
      description: The names of the checks that it fails.
      type: list
      elements: str
    patch:
      description: A strategic merge patch with suggested requests and limits, or null.
      returned: with O(prometheus)
      type: dict
    patch_notes:
      description:
        - What the patch leaves alone, and why.
        - There is no raise beyond the LimitRange, beyond what the largest usable node has beside its DaemonSets and
          static pods, or beyond what the ResourceQuota has left after the namespace's other suggestions.
        - There is no suggestion for a container that has too little history or that a webhook injects, for a pod with
          pod-level resources, or for a workload that its team excludes.
        - Nor is there one for a resource that a HorizontalPodAutoscaler scales on, or any at all if autoscalers could
          not be read.
        - A request is not lowered if an init container requests as much, or if the program is told it through
          C(resourceFieldRef). Nor is it lowered below a size that the program declares plus the headroom, or at all if
          that size cannot be read.
      returned: with O(prometheus)
      type: list
      elements: str
    set_in:
      description: Where the suggested values belong, if a patch is impossible or would be undone. Otherwise null.
      returned: with O(prometheus)
      type: str
      sample: the values of the Helm release shop
      version_added: 2.0.0
nodes:
  description: For each node, what would happen if it ran short of memory. The fullest come first.
  returned: success, or failure through O(fail_on)
  type: list
  elements: dict
  contains:
    name:
      description: Its name.
      type: str
    qos:
      description: All its unfinished pods by class.
      type: dict
    memory_requests_percent:
      description: Memory requests, as a percentage of allocatable.
      type: float
    memory_limits_percent:
      description: Memory limits, as a percentage of allocatable.
      type: float
    memory_usage_percent:
      description: Memory in use, as a percentage of allocatable, or null if that is unknown.
      type: float
    evictable:
      description: How many pods in scope the kubelet may evict. It never evicts static or critical pods.
      type: int
    eviction_order:
      description:
        - The first five of them, in the kubelet's order. With O(max_rows=0), all.
        - Pods above their memory request come first, then those of lower priority, then those with the larger excess.
          Without metrics, only pods that request no memory count as above.
      type: list
      elements: str
      sample: [shop/web-5d9c7b6f4d-x2x7q]
    eviction_order_by:
      description: V(usage), or V(requests) where use is unknown and the order is an estimate.
      type: str
truncated:
  description: For each list that was cut, how many rows were left out.
  returned: success, or failure through O(fail_on)
  type: dict
  sample: {findings: 1200}
server:
  description: The address of the cluster, or C(snapshot:) and the path of the dump.
  returned: success, or failure through O(fail_on)
  type: str
"""


from ..module_utils._adapter import run
from ..module_utils._argument_specs import PROMETHEUS_SPEC, SCOPE_SPEC, Spec
from ..module_utils._engine.audit.command import qos_audit

ARGUMENT_SPEC: Spec = {
    **SCOPE_SPEC,
    "checks": {"type": "list", "elements": "str"},
    "sizing": {
        "type": "dict",
        "options": {
            "cpu_percentile": {"type": "float", "default": 95},
            "cpu_headroom": {"type": "int", "default": 0},
            "memory_headroom": {"type": "int", "default": 15},
            "min_cpu": {"type": "str", "default": "10m"},
            "min_memory": {"type": "str", "default": "16Mi"},
            "limits": {"type": "str", "default": "raise", "choices": ["keep", "raise", "set"]},
        },
    },
    "fail_on": {"type": "str", "choices": ["info", "warning", "critical"]},
    "prometheus": {
        "type": "dict",
        "options": {
            **PROMETHEUS_SPEC,
            "url": {"type": "str", "required": True},
            "window": {"type": "str", "default": "7d"},
        },
    },
}


def main() -> None:
    run(ARGUMENT_SPEC, lambda module: qos_audit(module.params))


if __name__ == "__main__":
    main()
