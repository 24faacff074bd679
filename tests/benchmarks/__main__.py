"""Measure outcomes, agreement and speed. Without a part, run them all. See docs/benchmarks.md."""

import argparse
import tempfile
from pathlib import Path

from tests.lab import Lab
from tests.lab.containers import UnfitHost, check_host

from . import (
    agreement,
    downtime,
    drain,
    everyday,
    failed_requests,
    outcomes,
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
# Each part, and the table that shows its results.
PARTS = {
    "outcomes": "outcomes",
    "downtime": "downtime",
    "everyday": "everyday",
    "window": "window",
    "agreement": "agreement",
    "live": "speed",
    "snapshots": "speed",
    "shapes": "shapes",
    "sizing": "sizing",
    "soak": "soak",
    "fixed": "fixed",
    "drain": "drain",
    "requests": "requests",
    "predictions": "simulate",
    "packing": "simulate",
    "questions": "simulate",
}


def arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=[*PARTS, "publish"])
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--seed", nargs="+", type=int, help="for agreement and soak")
    parser.add_argument("--cluster", nargs="+", choices=everyday.CLUSTERS, help="for everyday")
    parser.add_argument("--shape", nargs="+", choices=shapes.SHAPES, help="for shapes")
    parser.add_argument("--variant", nargs="+", choices=VARIANTS, help="for snapshots")
    parser.add_argument("--tool", choices=outcomes.TOOLS, help="run only this one, and keep the other's results")
    parser.add_argument(
        "--nodes", type=int, help="for live (1,000), drain (20) and snapshots (5,000, and a tenth of that)"
    )
    parser.add_argument("--repeat", type=int, help="runs of each speed measurement (3), and for requests (5)")
    return parser.parse_args()


def measure(part, given, tools):
    if part == "sizing":
        sizing.run()
        return
    if part == "requests":
        failed_requests.run(given.repeat)
        return
    given = argparse.Namespace(**vars(given) | {"repeat": given.repeat or REPEAT})
    if PARTS[part] == "simulate":
        simulate.run(part, given)
        return
    with tempfile.TemporaryDirectory(prefix="evenkeel-bench-") as name:
        folder = Path(name)
        if part == "snapshots":
            speed.snapshots(folder, given.nodes or speed.SNAPSHOT_NODES, given.repeat, given.variant)
            return
        if part == "shapes":
            shapes.run(folder, given.shape)
            return
        with Lab(folder) as lab:
            if part == "outcomes":
                outcomes.run(lab, given.scenario, tools)
            elif part == "soak":
                soak.run(lab, given.seed)
            elif part == "drain":
                drain.run(lab, given.nodes)
            elif part == "downtime":
                downtime.run(lab, tools)
            elif part == "everyday":
                everyday.run(lab, given.cluster, tools)
            elif part == "window":
                window.run(lab)
            elif part == "agreement":
                agreement.run(lab, given.seed)
            elif part == "fixed":
                speed.fixed_cost(lab, folder, given.repeat)
            else:
                speed.live(lab, folder, given.nodes or speed.LIVE_NODES, given.repeat, tools)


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
        measure(part, given, tools)
    for section in dict.fromkeys(PARTS[part] for part in parts):
        print(f"\n{tables.SECTIONS[section]()}")


if __name__ == "__main__":
    main()
