"""What a far API server costs: the same real run, with and without a delay on each request."""

import time

from . import store, window
from .trial import deschedule, prepare

DELAY = 0.1  # seconds
MOST = 1.5
HEADER = ("The pods", "Moves", "Requests", "Seconds", "With the delay", "Ratio", f"At most {MOST}")
# A pod with a probe is watched for less time, which leaves less to hide the delay behind.
KINDS = {"With a probe": True, "Without a probe": False}


def run(lab):
    for kind, probed in KINDS.items():
        store.announce("latency", kind, {name: _measure(lab, probed, s) for name, s in (("near", 0), ("far", DELAY))})


def _measure(lab, probed, delay):
    """Both runs go through the proxy, so that only the delay differs."""
    prepare(lab, window.cluster(probed=probed), window.USUAL_START)
    proxy = lab.proxy()
    proxy.on(".*", "", times=None).delay(delay)
    with lab.witness() as seen:
        began = time.monotonic()
        report = deschedule(lab, kubeconfig=str(proxy.kubeconfig), min_ready_seconds=None)
        seconds = time.monotonic() - began
    if report.get("failed") or len(seen.landings) < window.MOVES:
        raise RuntimeError(f"The run did not make its {window.MOVES} moves: {report['summary']['message']}")
    return {"seconds": seconds, "moves": len(seen.landings), "requests": len(proxy.requests)}


def rows():
    table = []
    for kind, runs in store.load("latency").items():
        near, far = runs["near"], runs["far"]
        ratio = far["seconds"] / near["seconds"]
        figures = (far["moves"], far["requests"], round(near["seconds"]), round(far["seconds"]), f"{ratio:.2f}")
        table.append((kind, *figures, "met" if ratio <= MOST else "**missed**"))
    return table
