"""Measure outcomes, agreement and speed. Without a part, run them all. See docs/benchmarks.md."""

import argparse
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from tests.lab import Lab
from tests.lab.containers import UnfitHost, check_host

from . import (
    agreement,
    differential,
    downtime,
    drain,
    everyday,
    failed_requests,
    latency,
    outcomes,
    packing,
    restarts,
    shapes,
    simulate,
    sizing,
    soak,
    speed,
    tables,
    upstream,
    window,
)
from .fleet import VARIANTS
from .publish import publish
from .scenarios import SCENARIOS

REPEAT = 3


class Job:
    """What one part is given: the arguments, a folder, and a lab that starts when it is first asked for."""

    def __init__(self, given, tools, stack):
        self.given, self.tools, self.repeat = given, tools, given.repeat or REPEAT
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evenkeel-bench-")))
        self._stack = stack

    @cached_property
    def lab(self):
        return self._stack.enter_context(Lab(self.folder))

    def nodes(self, default):
        return self.given.nodes or default


# Each part, with the table that shows its results and what it runs.
PARTS = {
    "outcomes": ("outcomes", lambda job: outcomes.run(job.lab, job.given.scenario, job.tools)),
    "downtime": ("downtime", lambda job: downtime.run(job.lab, job.tools)),
    "everyday": ("everyday", lambda job: everyday.run(job.lab, job.given.cluster, job.tools)),
    "restarts": ("restarts", lambda job: restarts.run(job.given.seed)),
    "window": ("window", lambda job: window.run(job.lab)),
    "latency": ("latency", lambda job: latency.run(job.lab)),
    "agreement": ("agreement", lambda job: agreement.run(job.lab, job.given.seed)),
    "live": ("speed", lambda job: speed.live(job.lab, job.folder, job.nodes(speed.LIVE_NODES), job.repeat, job.tools)),
    "snapshots": (
        "speed",
        lambda job: speed.snapshots(job.folder, job.nodes(speed.SNAPSHOT_NODES), job.repeat, job.given.variant),
    ),
    "release": ("speed", lambda job: speed.beside_the_first_release(job.folder, job.repeat)),
    "shapes": ("shapes", lambda job: shapes.run(job.folder, job.given.shape)),
    "sizing": ("sizing", lambda job: sizing.run()),
    "soak": ("soak", lambda job: soak.run(job.lab, job.given.seed)),
    "fixed": ("fixed", lambda job: speed.fixed_cost(job.lab, job.folder, job.repeat)),
    "drain": ("drain", lambda job: drain.run(job.lab, job.given.nodes)),
    "differential": ("differential", lambda job: differential.run(job.lab, job.given.seed)),
    "requests": ("requests", lambda job: failed_requests.run(job.given.repeat)),
    "predictions": ("simulate", lambda job: simulate.predictions(job.folder)),
    "packing": ("simulate", lambda job: packing.run(job.given.seed)),
    "questions": ("simulate", lambda job: simulate.costs(job.folder, job.nodes(simulate.NODES), job.repeat)),
}


def arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=[*PARTS, "publish"])
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--seed", nargs="+", type=int, help="for agreement, differential, packing, restarts and soak")
    parser.add_argument("--cluster", nargs="+", choices=everyday.CLUSTERS, help="for everyday")
    parser.add_argument("--shape", nargs="+", choices=shapes.SHAPES, help="for shapes")
    parser.add_argument("--variant", nargs="+", choices=VARIANTS, help="for snapshots")
    parser.add_argument("--tool", choices=outcomes.TOOLS, help="run only this one, and keep the other's results")
    parser.add_argument(
        "--nodes", type=int, help="for live (1,000), drain (20) and snapshots (5,000, and a tenth of that)"
    )
    parser.add_argument("--repeat", type=int, help="runs of each speed measurement (3), and for requests (5)")
    return parser.parse_args()


def main():
    given = arguments()
    if given.part == "publish":
        publish()
        return
    parts = [given.part] if given.part else list(PARTS)
    tools = [given.tool] if given.tool else list(outcomes.TOOLS)
    if not upstream.binary():
        print(f"Skipping upstream's runs and the agreement part: {upstream.NO_BINARY}.")
        parts = [part for part in parts if part != "agreement"]
        tools = [tool for tool in tools if tool != "upstream"]
    try:
        check_host()
    except UnfitHost as error:
        print(f"Skipping the part requests. {error}")
        parts = [part for part in parts if part != "requests"]
    for part in parts:
        with ExitStack() as stack:
            PARTS[part][1](Job(given, tools, stack))
    for section in dict.fromkeys(PARTS[part][0] for part in parts):
        print(f"\n{tables.SECTIONS[section]()}")


if __name__ == "__main__":
    main()
