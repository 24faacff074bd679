# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that say what to look at, and how much to report."""

from __future__ import annotations


class ModuleDocFragment:
    """The options that say which namespaces and nodes a module looks at."""

    SNAPSHOT = r"""
options:
  snapshot:
    description:
      - A file or a folder with the output of C(kubectl get -o json), C(kubectl get -o yaml) or
        C(kubectl cluster-info dump --all-namespaces), to read in place of a cluster.
      - A file may hold a List, a typed list such as PodList, an array, or several documents. An object that occurs
        twice counts once, at its highest C(resourceVersion). A misspelt C(kind), such as C(pod), is refused.
      - In a folder, each C(.json), C(.yaml) and C(.yml) file is read, at any depth. One that holds nothing we need is
        skipped, with a warning. A damaged one fails the task if it may hold a kind that we need.
      - A snapshot without any NetworkPolicy is taken to have none, although one could rule a surge out.
      - Nodes and pods are enough. If their owners are missing, pods are grouped by their owner reference, and a
        replacement is taken to be like the pod itself. If budgets are missing, we assume that there are none. Both
        give a warning.
      - The ages of pods are measured from the newest timestamp in the snapshot, and not from today.
      - A module that moves pods takes it only in check mode.
    type: path
  max_rows:
    description:
      - The most entries in each list of the result, or V(0) for all. Lists have the worst first, and C(truncated)
        says how many entries were left out.
      - The audit and the report on utilization list fewer where the result would pass the 700,000 characters that AWX
        keeps.
      - Totals always count everything, and evictions that really happened are always listed.
    type: int
    default: 500
"""

    DOCUMENTATION = (
        SNAPSHOT
        + r"""
  node_selector:
    description:
      - Look only at the nodes that match this label selector, written as for kubectl, such as
        C(pool=web,!spot).
    type: str
  namespaces:
    description:
      - Move or report only the pods in these namespaces. The others still count on their nodes.
    type: list
    elements: str
  exclude_namespaces:
    description:
      - Neither move nor report the pods in these namespaces. They still count on their nodes.
    type: list
    elements: str
"""
    )
