"""What counts as harm in the differential test. It is read from the cluster, in the same way after either tool.

Harm is any of these, from the start of the drain until the node is back from its reboot:

- whatever an operator's stand-in records, such as no primary, a lost quorum, the last copy gone, or work killed;
- an ordinary workload loses its last Ready pod, or its Service its last endpoint;
- the reboot takes a budget below what it asks for;
- a pod comes back at another revision, or away from the hostPath that it wrote to;
- a workload that has a controller ends with fewer Ready pods than it had.
"""

import contextlib
from collections import Counter

from tests.builder import is_ready
from tests.lab import wait_until
from tests.lab.pods import node_of, workload_of

RECOVERY = 30  # the seconds that pods get to come back


def is_ordinary(name):
    """Whether a workload or Service is in `default`. The others are judged by their stand-ins, or exist to give way."""
    return "/" not in name


def not_recovered(view, before):
    """Waits for the pods to return. Operators' pods count by namespace, since a new runner has another owner."""

    def ready(pods):
        lasting = (pod for pod in pods if is_ready(pod) and pod["metadata"]["namespace"] not in ("batch", "spare"))
        return Counter(workload_of(pod).partition("/")[0] for pod in lasting)

    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not ready(before) - ready(filter(view.works, view.pods())), timeout=RECOVERY, every=0.1)
    return [f"{name} did not come back" for name in ready(before) - ready(view.pods())]


def harm_done(running, seen, before, after):
    harm = running.harm + [f"the budget {name} was overdrawn" for name in sorted(running.overdrawn)]
    harm += [f"{name} was down" for name in sorted(seen.downtime.keys() | seen.service_outages) if is_ordinary(name)]
    for trait, words in ((_revision, "came back at another revision"), (_host_of_data, "left its data behind")):
        had, has = ({(workload_of(pod), trait(pod)) for pod in pods if trait(pod)} for pods in (before, after))
        harm += [f"{name} {words}" for name in sorted({name for name, _ in has - had}) if is_ordinary(name)]
    return harm


def _revision(pod):
    return pod["metadata"].get("labels", {}).get("controller-revision-hash")


def _host_of_data(pod):
    return any("hostPath" in volume for volume in pod["spec"].get("volumes", ())) and node_of(pod)
