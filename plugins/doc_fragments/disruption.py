# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that say how pods may be disturbed."""

from __future__ import annotations


class ModuleDocFragment:
    """Each part documents the argument spec of the same name. A module may set its own default or description."""

    DOWNTIME = r"""
options:
  allow_downtime:
    description:
      - Whether a single replica that cannot surge, or a started Job, may be evicted. The app is then down until its
        replacement has started, and the Job loses its work. Such moves go one at a time.
      - It also lets a pod go that is a Service's only endpoint, such as a database's primary.
      - In a drain, it covers only the pods on the drained nodes, and also one that is annotated
        C(karpenter.sh/do-not-disrupt) or C(cluster-autoscaler.kubernetes.io/safe-to-evict=false), which never surges.
        Without it, a drain waits for a Job, and any other such pod fails its check.
    type: bool
    default: false
  allow_downtime_for:
    description:
      - Allows what O(allow_downtime) does, but only for these. Each is a C(NAMESPACE), or C(NAMESPACE/Kind/name) for
        one workload, such as C(tools/Deployment/wiki). An entry that matches nothing is an error.
    type: list
    elements: str
    version_added: 2.0.0
"""

    LIVE = r"""
options:
  min_ready_seconds:
    description:
      - A new pod counts as available once it has been Ready for its workload's C(minReadySeconds), or for this many
        seconds if that is more. A surge or a rollout gives up an old pod only then.
      - The default is 10, and 30 for a pod that has no readiness or startup probe. Before 2.0.0 it was 0 for a move,
        and always 10 for a rollout.
    type: int
    version_added: 1.1.0
  lock_namespace:
    description:
      - The namespace of the Lease C(evenkeel), which lets only one run at a time change the cluster. All runs on a
        cluster must use the same one.
    type: str
    default: kube-system
"""

    PLANNING = r"""
options:
  surge:
    description:
      - Start a pod's replacement first, and evict the pod only when that is available. A Deployment's single replica
        then moves with no downtime, and a replicated one loses no capacity.
      - Only the pods of a Deployment whose own strategy runs an extra pod in a rollout do so. Annotate a Deployment
        C(evenkeel/surge="false") if its app cannot run twice.
      - A real surge needs the rights to patch pods and to list NetworkPolicies.
    type: bool
    default: true
    version_added: 1.1.0
  scheduler_config:
    description:
      - The cluster's C(KubeSchedulerConfiguration), as a mapping, as YAML text or as the path of a file.
      - Without it, the scheduler is taken to have its default settings, and a rebalancing leaves the pods of other
        schedulers where they are.
      - It may be C(v1) or C(v1beta3), bare or in a ConfigMap. We read the profiles' names,
        C(percentageOfNodesToScore), the weights of scores, and the arguments of NodeResourcesFit,
        NodeResourcesBalancedAllocation, PodTopologySpread, InterPodAffinity and NodeAffinity. As in the scheduler,
        C(score) overrides C(multiPoint), and a plugin that is listed without a C(weight) gets 1.
      - We refuse C(extenders), a plugin that kube-scheduler does not ship, a disabled filter, C(ignoredResources) and
        C(ignoredResourceGroups). The other settings have no bearing.
    type: raw
"""

    MOVES = r"""
options:
  max_in_flight:
    description:
      - The most pods that move at one time across the cluster, as a count or a percentage. A move lasts until its
        replacement is available, but a surge stops counting once that is Ready.
    type: raw
    default: 10
  ready_timeout:
    description:
      - How many seconds a replacement may take to become Ready. If it takes longer, the run stops and the task fails.
        A rebalancing rolls a surge back instead, and goes on.
    type: int
    default: 300
  timeout:
    description:
      - After this many seconds, no new move starts. Those that have started are followed to their end.
      - A drain then fails. It also waits this long for a busy Lease.
    type: int
    default: 1800
  finish_by:
    description:
      - The end of a maintenance window, as an ISO 8601 time with its time zone, such as V(2030-01-31T04:00:00Z).
      - No move starts unless O(ready_timeout), O(min_ready_seconds) and the pod's grace period all fit before then.
      - A run that leaves a move out for that reason stops as V(timeout), which fails a drain but not a rebalancing.
      - A move can still take longer, as when a full quota delays its replacement. The run then stops waiting at this
        time, lists the move as V(unknown), and leaves it for the next run to judge.
      - A time that is past, or that has no time zone, is refused.
    type: str
    version_added: 1.1.0
  steer:
    description:
      - Whether to put the steering taint on the nodes that a replacement should avoid. Without it, a pod moves only if
        the scheduler would choose a useful node unaided.
    type: bool
    default: true
  require_destination:
    description:
      - Whether a pod needs a node that can take it before it is evicted. Set it to V(false) only on a cluster that adds
        nodes on demand.
      - A drain then evicts a pod even if we cannot tell where it would go, and moves no pod to make room.
    type: bool
    default: true
  make_room:
    description:
      - Whether other pods may be moved to make room for one that has to leave its node and fits nowhere. The fewest
        are moved that will do, and only if the whole chain of moves would work.
      - A move that is only for balance gets no such help. In a drain, the other pods never suffer downtime for it, and
        have the usual protections of a descheduler's evictor.
    type: bool
    default: true
    version_added: 1.1.0
  expect_cluster:
    description:
      - The UID of the namespace C(kube-system). On any other cluster, the module fails before it writes anything.
    type: str
"""
