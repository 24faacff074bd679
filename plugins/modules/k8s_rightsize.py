#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_rightsize
short_description: Give workloads the requests and limits that the audit suggests
version_added: 1.1.0
author:
  - The evenkeel.k8s developers
description:
  - Takes the rows that M(evenkeel.k8s.k8s_qos_audit) returns as C(workloads), and writes their patches to files or
    applies them to the cluster.
  - On a cluster, it patches one workload at a time and follows its rollout. If the new pods do not become available, or
    crash or are OOM-killed, it restores the old values, waits for the workload to recover, stops and fails.
  - It keeps the rules of M(evenkeel.k8s.k8s_drain) for data, downtime, budgets and teams' marks, and paces a rollout by
    them. It leaves a workload alone if the rollout is not safe, or if something else manages it, and says why.
  - The old values stay on the workload, in the annotation C(evenkeel/previous-resources). A run first finishes or
    restores any patch that an interrupted run has left in the cluster.
extends_documentation_fragment:
  - evenkeel.k8s.connection
  - evenkeel.k8s.disruption.live
  - evenkeel.k8s.disruption.downtime
  - evenkeel.k8s.attributes
attributes:
  check_mode:
    details:
      - It makes the same checks, and counts the room that each planned rollout takes or frees.
      - It warns of each right that a real run would lack.
options:
  workloads:
    description:
      - The audit's rows, whole or filtered, in the order in which to patch them. Rows without a patch are passed over.
      - A row needs C(namespace), C(workload) (such as V(Deployment/web)) and C(patch).
      - A patch may set only containers' requests and limits of cpu, memory and ephemeral storage. Any fault in any row
        fails the task before anything is changed.
    type: list
    elements: dict
    required: true
  output_dir:
    description:
      - Write one patch file for each workload into this folder, and touch no cluster. The files suit kustomize and
        C(kubectl patch --patch-file).
      - A file that is already there keeps the values that the new patch does not set, and any C(metadata) that you have
        edited, but not comments.
      - A file may list a container by its name alone. Leave that entry in, since kustomize moves a patch's containers
        to the front, and init containers run in their order. The names come from C(containers) in the audit's row, so
        a row that you write yourself needs that list too.
    type: path
  restore:
    description:
      - Give the workloads the values that they had before their last patch, other than those that somebody has changed
        since. The rows need no patch.
      - That is a rollout with the same rules and options. Only if pods are down or crashing, or the last patch was
        interrupted, does it go at once, without regard to O(min_ready_seconds), budgets or a team's window. If another
        rule then leaves the workload alone, the task fails.
    type: bool
    default: false
  ready_timeout:
    description:
      - How many seconds a rollout may go without one more new pod becoming Ready, before it counts as failed.
      - The workload's own C(minReadySeconds) is added.
    type: int
    default: 300
  allow_downtime:
    description:
      - Also patch workloads whose rollout stops all their pods at once, such as a Deployment with the strategy Recreate
        or a StatefulSet with one pod.
      - As in a drain, this also covers a Service's only endpoint, a single replica that must not run twice, and a pod
        that is marked with C(karpenter.sh/do-not-disrupt) or C(cluster-autoscaler.kubernetes.io/safe-to-evict=false).
  delete_emptydir_data:
    description: Also patch workloads whose pods have an emptyDir on disk, whose data the rollout deletes.
    type: bool
    default: false
    version_added: 2.0.0
notes:
  - A new pod has failed if it restarts after it was first Ready, or is then unready for more than 10 seconds. A restart
    before that is no failure, unless the pod was OOM-killed or is in C(CrashLoopBackOff).
  - If somebody changes one of the values during the rollout, that change stands. The run goes on watching, and undoes
    the values that are still ours if the pods fail.
  - Days may pass between a killed run and the next, so that one does not blame the patch for every restart. The patch
    stays if all the pods have its values, at least half of them run steadily, and none was just OOM-killed or stays
    down after a crash. Otherwise the run watches the pods first.
  - A rollout that stops a pod before its replacement has started can lose that pod. So it is also left alone if a
    pending pod would take the room, if admission would refuse the pod today, if we cannot tell where the pod would run,
    or if a hold or an earlier failed patch covers its namespace.
  - A StatefulSet is left alone if its budget would not let us evict a broken pod. Give that budget
    C(unhealthyPodEvictionPolicy=AlwaysAllow).
  - Check mode needs the rights to get each workload and to list VerticalPodAutoscalers.
seealso:
  - module: evenkeel.k8s.k8s_qos_audit
  - module: evenkeel.k8s.k8s_deschedule
"""

EXAMPLES = r"""
- name: Work out better requests
  evenkeel.k8s.k8s_qos_audit:
    namespaces: [shop]
    prometheus:
      url: https://prometheus.example.com
  register: audit

- name: Write the patches, for a pull request
  evenkeel.k8s.k8s_rightsize:
    workloads: "{{ audit.workloads }}"
    output_dir: overlays/production/resources

- name: Patch the Deployments, and watch each new pod for two minutes
  evenkeel.k8s.k8s_rightsize:
    workloads: "{{ audit.workloads | selectattr('workload', 'match', 'Deployment/') }}"
    min_ready_seconds: 120

- name: Give one workload its old values back
  evenkeel.k8s.k8s_rightsize:
    workloads:
      - {namespace: shop, workload: Deployment/web}
    restore: true
"""

RETURN = r"""
summary:
  description: The run as a whole.
  returned: unless it fails before it has changed anything
  type: dict
  contains:
    message:
      description: What happened, in a sentence or two.
      type: str
      sample: "3 workloads: 2 patched, 1 left alone."
    outcomes:
      description: How many workloads have each outcome.
      type: dict
      sample: {patched: 2, skipped: 1}
    stopped:
      description:
        - Why the run ended early, or null.
        - V(not_ready) and V(error) fail the task. V(busy) and V(paused), which come from the Lease, only warn.
      type: str
workloads:
  description: Each workload that has a patch, or was to be restored, or that an interrupted run had left.
  returned: unless it fails before it has changed anything
  type: list
  elements: dict
  contains:
    namespace:
      description: Its namespace.
      type: str
    workload:
      description: Its kind and name.
      type: str
      sample: Deployment/web
    outcome:
      description:
        - V(patched), V(written) to a file, V(planned) in check mode, or V(unchanged).
        - V(skipped) if it was left alone, and V(not_started) if the run stopped before its turn.
        - V(restored) if it has its old values again and has recovered, and V(failed) if it needs a look.
      type: str
    reason:
      description: Why it has that outcome, and the way forward. Null where there is nothing to add.
      type: str
    changes:
      description: The values that were to change, whatever the outcome.
      type: list
      elements: dict
      contains:
        container:
          description: The container's name.
          type: str
        field:
          description: The request or limit.
          type: str
          sample: requests.cpu
        before:
          description: The quantity in the workload, or with O(output_dir) in the file. Null if it was not set.
          type: str
        after:
          description: The new quantity. Null if restoring removes it.
          type: str
    file:
      description: The path of its patch file, or null without O(output_dir).
      type: str
server:
  description: The address of the cluster, or null with O(output_dir).
  returned: unless it fails before it has changed anything
  type: str
"""


from ..module_utils._adapter import run
from ..module_utils._argument_specs import DOWNTIME_SPEC, LIVE_SPEC, MOVES_SPEC, Spec
from ..module_utils._engine.rightsize.command import rightsize

ARGUMENT_SPEC: Spec = {
    **LIVE_SPEC,
    **DOWNTIME_SPEC,
    "workloads": {"type": "list", "elements": "dict", "required": True},
    "output_dir": {"type": "path"},
    "restore": {"type": "bool", "default": False},
    "ready_timeout": MOVES_SPEC["ready_timeout"],
    "delete_emptydir_data": {"type": "bool", "default": False},
}


def main() -> None:
    run(
        ARGUMENT_SPEC,
        lambda module: rightsize(
            module.params, check_mode=module.check_mode, with_diff=module.diff_mode, progress=module.progress
        ),
    )


if __name__ == "__main__":
    main()
