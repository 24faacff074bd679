"""The few figures that the README repeats."""

from . import store

HEADER = ("Case", "Measure", "evenkeel", "The other tool")
# Each names a part, and our result and the other tool's in it.
CASES = (
    (
        "60 single replicas and an empty node, with `surge: true`",
        ("downtime", "surge", "upstream", "descheduler"),
        "Seconds with no ready endpoint",
        "{downtime:.0f}",
    ),
    (
        "20 nodes after an upgrade, with `surge: true`",
        ("everyday", "upgrade.surge", "upgrade.upstream", "descheduler"),
        "Nodes left outside the band, and outages",
        "{outside} and {outages}",
    ),
    (
        "A production placement of 3,485 pods",
        ("outcomes", "bytedance.evenkeel", "bytedance.upstream", "descheduler"),
        "Evictions to clear the overload",
        "{evictions}",
    ),
    (
        "Draining 20 nodes in turn",
        ("drain", "rolling.evenkeel", "rolling.kubectl", "`kubectl drain`"),
        "Avoidable outages, and hangs",
        "{avoidable} and {hangs}",
    ),
    (
        "A dry run on 1,000 nodes and 30,000 pods",
        ("live", "five.evenkeel", "five.upstream", "descheduler"),
        "Time and memory",
        "{seconds:.0f} s, {mebibytes:,.0f} MiB",
    ),
)


def rows():
    """None, unless every case has been run: a part of the table would mislead."""
    found = []
    for case, (part, ours, theirs, tool), measure, figure in CASES:
        results = store.load(part)
        if not {ours, theirs} <= results.keys():
            return []
        found.append((case, measure, figure.format(**results[ours]), f"{tool}: {figure.format(**results[theirs])}"))
    proved = [case for case in store.load("restarts").get("seeds", {}).values() if (case["theirs"] or {}).get("proved")]
    ours, theirs = (sum(case[who]["moves"] for case in proved) for who in ("ours", "theirs"))
    case = f"{len(proved)} clusters of 4 to 40 nodes, in simulation"
    return [(case, "Restarts to even them out", ours, f"an exact solver: {theirs}"), *found] if proved else []
