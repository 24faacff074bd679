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
