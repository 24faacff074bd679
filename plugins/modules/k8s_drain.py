#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_drain
short_description: Drain nodes without an outage or a hang, or cordon or uncordon them
version_added: 1.1.0
author:
  - The evenkeel.k8s developers
description:
  - Takes the options of C(kubernetes.core.k8s_drain). Which pods leave follows the rules of C(kubectl drain).
    Unlike kubectl, it does not move a pod away from the data that it writes to a hostPath.
  - Checks first. If the nodes cannot be emptied, it fails before it cordons or evicts anything, and names each pod in
    the way with its cause and its cure.
  - Then it cordons all the nodes, and moves their pods under the promises of M(evenkeel.k8s.k8s_deschedule). It
    succeeds only when those pods are gone and their replacements are available.
  - It waits, within O(timeout), for a Job to finish and for an operator to let its pod go. It never bypasses a budget.
  - While another run holds the Lease C(evenkeel), a drain waits for its turn.
extends_documentation_fragment:
  - evenkeel.k8s.connection
  - evenkeel.k8s.scope.snapshot
  - evenkeel.k8s.disruption.planning
  - evenkeel.k8s.disruption.moves
  - evenkeel.k8s.disruption.live
  - evenkeel.k8s.disruption.downtime
  - evenkeel.k8s.attributes
attributes:
  check_mode:
    details: The drain is simulated, and fails where the real one would fail its check. Nothing is written.
  idempotent:
    description: A second run changes nothing.
    support: full
options:
  name:
    description:
      - The name of a node, or a list of names. Give either this or O(drain_selector).
    type: list
    elements: str
  drain_selector:
    description:
      - A label selector that chooses the nodes, written as for kubectl.
    type: str
  state:
    description:
      - V(drain) cordons the nodes and empties them. V(cordon) and V(uncordon) move no pod.
    type: str
    default: drain
    choices: [cordon, drain, uncordon]
  pod_selectors:
    description:
      - Label selectors. Only the pods that match all of them have to leave.
    type: list
    elements: str
    aliases: [label_selectors]
  delete_options:
    description:
      - What may happen to the pods on the nodes.
    type: dict
    default: {}
    suboptions:
      force:
        description:
          - Whether to remove pods that nothing would create again, because they have no controller or theirs is gone.
        type: bool
        default: false
      ignore_daemonsets:
        description:
          - Whether to leave the pods of DaemonSets running. Without it, such a pod fails the check.
        type: bool
        default: false
      delete_emptydir_data:
        description:
          - Whether to move pods that have an emptyDir, whose data is lost.
          - It is not needed for a pod that is annotated C(cluster-autoscaler.kubernetes.io/safe-to-evict=true), or that
            names the volume in C(cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes). Those annotations also
            give up the data in a hostPath, which no option does.
        type: bool
        default: false
      terminate_grace_period:
        description:
          - The seconds that each pod gets to stop, in place of its own. V(0) and below leave each pod its own.
        type: int
      wait_timeout:
        description:
          - After the last move, the seconds to wait for pods that are still terminating. V(0) waits for ever.
          - The default is their grace period plus O(ready_timeout). If one is left then, the task fails.
        type: int
      wait_sleep:
        description:
          - Has no effect, since the pods are watched and not polled.
        type: int
        default: 5
      disable_eviction:
        description:
          - V(true) is refused, since deleting a pod would bypass its PodDisruptionBudget.
        type: bool
        default: false
  node_returns:
    description:
      - Whether the nodes will go down and come back, as for a reboot. A pod with no other place, such as one on a local
        disk, is then stopped until its node is back. It goes last, and only when its groups can spare it. A single
        replica also needs O(allow_downtime_for).
      - Without it, such a pod fails the check.
    type: bool
    default: false
    version_added: 2.0.0
  avoid_nodes:
    description:
      - Nodes that are to be drained later. They take a pod only if it cannot be steered to another.
    type: list
    elements: str
  max_evictions:
    description:
      - The most pods to evict, as a count or as a percentage of the cluster's pods. A drain that needs more fails its
        check. By default there is no limit.
    type: raw
notes:
  - To change over from C(kubernetes.core.k8s_drain), only the module's name has to change. The next three notes say
    what differs.
  - That module does not wait for the pods without O(delete_options.wait_timeout), and only warns when that runs out.
    This one always waits, and fails. It refuses O(delete_options.disable_eviction).
  - That module evicts a running Job, a pod that writes to a hostPath, a pod that is marked against disruption, and one
    whose controller is gone. This one waits for the Job, takes the next two to be in the way, and needs
    O(delete_options.force) for the last.
  - Before its release 6.5, that module evicted a DaemonSet's pod that has an emptyDir under
    O(delete_options.delete_emptydir_data). This one leaves it running, as kubectl does.
  - A pod that had been broken for minutes is moved too. If its replacement is broken as well, that is only a warning.
  - A pod that has been terminating for 3 minutes beyond its grace period is in the way, and its finalizers are named.
seealso:
  - module: evenkeel.k8s.k8s_deschedule
"""

EXAMPLES = r"""
- name: Drain a node
  evenkeel.k8s.k8s_drain:
    name: worker-1
    delete_options:
      ignore_daemonsets: true
      delete_emptydir_data: true

- name: Let it take pods again
  evenkeel.k8s.k8s_drain:
    name: worker-1
    state: uncordon

- name: See whether a whole pool could be emptied
  evenkeel.k8s.k8s_drain:
    drain_selector: pool=old
    delete_options:
      ignore_daemonsets: true
  check_mode: true
"""

RETURN = r"""
result:
  description: What happened, in a few sentences. C(msg) has the same, and then the pods in the way.
  returned: once the cluster was reached
  type: str
  sample: Drained worker-1 by moving 12 pods.
summary:
  description: The run as a whole.
  returned: once the cluster was reached
  type: dict
  contains:
    moves:
      description: How many pods were moved, or in check mode would be.
      type: int
    stopped:
      description:
        - Null on success. V(blocked) if pods cannot leave, or else one of the values that
          M(evenkeel.k8s.k8s_deschedule) has. Each of them fails the task.
      type: str
    dry_run:
      description: Whether this was check mode.
      type: bool
    outcomes:
      description: The moves, counted by their outcome.
      type: dict
    blockers:
      description: How many pods are in the way.
      type: int
    holds:
      description: How many holds are in force.
      type: int
      version_added: 2.0.0
    waits:
      description: How many pods have to be waited for, such as a Job's or one that an operator guards.
      type: int
      version_added: 2.0.0
    allow_downtime_for:
      description: The value of O(allow_downtime_for) that would lift blockers. Empty if none would.
      type: list
      elements: str
      version_added: 2.0.0
nodes:
  description: The names of the nodes that were meant.
  returned: once the cluster was reached
  type: list
  elements: str
cordoned:
  description: Those of them that are cordoned now. A drain that fails uncordons none.
  returned: once the cluster was reached
  type: list
  elements: str
moves:
  description: The moves in their order, as M(evenkeel.k8s.k8s_deschedule) lists them, also when the task fails.
  returned: once the cluster was reached
  type: list
  elements: dict
blockers:
  description: The pods that keep the nodes from being empty. A pod has one entry for each cause.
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
    node:
      description: The node that it is on.
      type: str
    reason:
      description: The cause, in a few words.
      type: str
      sample: disruption budget
    detail:
      description: The cause in full.
      type: str
    cure:
      description: What would let the drain go ahead.
      type: str
left_behind:
  description: Each pod that is still on the nodes, other than a DaemonSet's. It goes down if its node does.
  returned: once the cluster was reached
  version_added: 2.0.0
  type: list
  elements: dict
  contains:
    namespace:
      description: The pod's namespace.
      type: str
    pod:
      description: The pod's name.
      type: str
    node:
      description: The node that it is on.
      type: str
    reason:
      description: Why it is still there.
      type: str
      sample: pod_selectors leaves it out
holds:
  description: The holds that are in force, as M(evenkeel.k8s.k8s_deschedule) lists them.
  returned: once the cluster was reached
  type: list
  elements: dict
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
from ..module_utils._argument_specs import DRAIN_SPEC, SNAPSHOT_SPEC, Spec
from ..module_utils._engine.drain.command import drain

ARGUMENT_SPEC: Spec = {
    **SNAPSHOT_SPEC,
    **DRAIN_SPEC,
    "name": {"type": "list", "elements": "str"},
    "drain_selector": {"type": "str"},
    "state": {"type": "str", "default": "drain", "choices": ["cordon", "drain", "uncordon"]},
    "avoid_nodes": {"type": "list", "elements": "str"},
}


def main() -> None:
    run(
        ARGUMENT_SPEC,
        lambda module: drain(
            module.params, check_mode=module.check_mode, with_diff=module.diff_mode, progress=module.progress
        ),
    )


if __name__ == "__main__":
    main()
