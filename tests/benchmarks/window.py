"""How long a run takes when some pods start slowly. A slow pod should hold up no move but its own."""

import time

from tests.builder import PROBED, Cluster
from tests.policies import TAINTS

from . import store
from .trial import deschedule, prepare

MOVES, EVERY = 60, 10
# In seconds.
USUAL_START, SLOW_START = 1, 20
# For each order: the place of the first slow move, from 0, and how many slow starts the run may last.
ORDERS = {"tenth": (9, 2), "first": (0, 3)}


def run(lab):
    for name, (first_slow, _) in ORDERS.items():
        store.announce("window", name, _measure(lab, first_slow))


def cluster(probed=False):
    """Each workload has one pod on a tainted node, and one that stays."""
    c = Cluster()
    for index in range(3):
        c.node(f"retired-{index}", taints=["retired=yes:NoSchedule"])
    c.nodes(*(f"node-{index}" for index in range(6)))
    for index in range(MOVES):
        on = {f"retired-{index % 3}": 1, f"node-{index % 6}": 1}
        c.deployment(f"app-{index}", on, cpu="100m", spec=PROBED if probed else None)
    return c


def _measure(lab, first_slow):
    places = {}

    def is_slow(pod):
        """By the order in which the replacements reach their nodes, which leaves the run no way to put them last."""
        return places.setdefault(pod["metadata"]["uid"], len(places)) % EVERY == first_slow

    prepare(lab, cluster(), USUAL_START)
    lab.kubelet.slow_start(SLOW_START, when=is_slow)
    with lab.witness() as seen:
        began = time.monotonic()
        report = deschedule(lab, policy=TAINTS)
        seconds = time.monotonic() - began
    if report.get("failed") or not len(seen.landings) == len(places) == MOVES:
        raise RuntimeError(f"The run did not make its {MOVES} moves: {report['summary']['message']}")
    return {"seconds": seconds, "reports": report}
