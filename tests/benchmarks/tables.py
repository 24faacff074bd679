"""The stored results, as Markdown."""

from collections import Counter

from . import (
    differential,
    downtime,
    drain,
    everyday,
    failed_requests,
    headline,
    latency,
    restarts,
    shapes,
    simulate,
    sizing,
    store,
    window,
)
from .causes import SAME, cause
from .fleet import VARIANTS
from .scenarios import SCENARIOS
from .speed import LANDMARKS, READERS
from .targets import FIXED_COST, Target, outcome_misses, speed_targets

MEASURES = {
    "evictions": "Evictions",
    "wasted": "Wasted",
    "pending": "Pending",
    "outages": "Outages",
    "left": "Left to mend",
    "above_target": "Above target",
    "second_run": "Second run",
    "seconds": "Seconds",
}
POLICY_NAMES = {"five": "five strategies", "one": "LowNodeUtilization alone"}


def pairs():
    """For each scenario that we have run: our result, and upstream's or None."""
    found = store.load("outcomes")
    both = {
        name: (found.get(f"{name}.evenkeel"), found.get(f"{scenario.surge_of or name}.upstream"))
        for name, scenario in SCENARIOS.items()
    }
    return {name: pair for name, pair in both.items() if pair[0]}


def scenarios():
    rows = [
        (f"`{name}`", SCENARIOS[name].about, ours["nodes"], ours["to_mend"], _both("requests", ours, theirs))
        for name, (ours, theirs) in pairs().items()
    ]
    return _table(("Scenario", "Cluster and policy", "Nodes", "To mend", "API requests, ours / upstream"), rows)


def outcomes():
    rows = []
    for name, (ours, theirs) in pairs().items():
        cells = [_both(key, ours, theirs) for key in MEASURES]
        if ours["retries"]:
            cells[0] = cells[0].replace(" /", f" and {ours['retries']} retries /")
        misses = ", ".join(outcome_misses(name, ours, theirs))
        rows.append((f"`{name}`", *cells, f"**missed**: {misses}" if misses else "met"))
    return _table(("evenkeel / upstream", *MEASURES.values(), "Targets"), rows)


def single_replicas():
    measures = {
        "evictions": "Evictions",
        "down": "Services that went down",
        "downtime": "Seconds down, added up",
        "most_down": "Most down at once",
        "left": "Left to mend",
    }
    runs = _runs(downtime.RUNS, store.load("downtime"))
    return _table(("Tool", *measures.values()), [(tool, *(round(run[key]) for key in measures)) for tool, run in runs])


def everyday_clusters():
    found, rows = store.load("everyday"), []
    for cluster in everyday.CLUSTERS:
        for tool, run in _runs(everyday.RUNS, found, f"{cluster}."):
            outside = f"{run['outside_before']} → {run['outside']}"
            farthest = f"{run['farthest_before']:.1f} → {run['farthest']:.1f}"
            counts = (run[key] for key in ("evictions", "retries", "outages", "pending", "second_run"))
            rows.append((f"`{cluster}`", tool, outside, farthest, *counts))
    header = ("Nodes outside the band", "Farthest outside", "Evictions", "Retries", "Outages", "Pending", "Second run")
    return _table(("Cluster", "Tool", *header), rows)


def slow_starts():
    found, rows = store.load("window"), []
    for name, (_, limit) in window.ORDERS.items():
        if run := found.get(name):
            target = Target(f"The {name}", run["seconds"] / window.SLOW_START, limit)
            rows.append((target.what, round(run["seconds"]), f"{target.figure:.2f}", limit, _verdict(target)))
    return _table(("First slow move", "Seconds", "÷ the slow start", "At most", ""), rows)


def speed():
    live, snapshots = store.load("live"), store.load("snapshots") | store.load("release")
    runs = [("Live: bare listing of the pods", live.get("bare"))]
    for name, words in POLICY_NAMES.items():
        runs += [(f"Live, {words}: {tool}", live.get(f"{name}.{tool}")) for tool in ("evenkeel", "upstream")]
    runs.append(("Live, five strategies: evenkeel, without the right to ask admission", live.get("five.unasked")))
    runs += [("Snapshot, plain: the plan", snapshots.get("now")), ("The same by 1.0.0", snapshots.get("1.0.0"))]
    costs = [
        (what, run["nodes"], f"{run['seconds']:.2f}", round(run["mebibytes"]), run.get("moves", ""))
        for what, run in runs
        if run
    ]
    verdicts = [
        (target.what, f"{target.figure:.2f}", target.limit, _verdict(target))
        for target in speed_targets(live, snapshots, store.load("outcomes"))
    ]
    first = _table(("Run", "Nodes", "Seconds", "MiB", "Moves planned"), costs)
    last = _table(("Target", "Measured", "At most", ""), verdicts)
    return "\n\n".join(filter(None, [first, _snapshot_costs(snapshots), last]))


def _snapshot_costs(snapshots):
    programs = {"bare": "Bare `json.loads`", "plan": "The plan"} | {module: f"`{module}`" for module in READERS}
    rows = []
    for variant in VARIANTS:
        for scale in (*LANDMARKS, "small", "large"):
            if plan := snapshots.get(f"{variant}.{scale}.plan"):
                runs = (snapshots.get(f"{variant}.{scale}.{program}") for program in programs)
                cells = (f"{run['seconds']:.1f}/{run['mebibytes']:.0f}" if run else "" for run in runs)
                rows.append((f"`{variant}`", plan["nodes"], plan["moves"], *cells))
    return _table(("Snapshot: seconds/MiB", "Nodes", "Moves planned", *programs.values()), rows)


def awkward_shapes():
    return _table(shapes.HEADER, shapes.rows())


def fixed_cost():
    runs = store.load("fixed")
    names = {"ping": "A playbook of one `ping`", "live": "10 nodes, live", "snapshot": "10 nodes, from a snapshot"}
    rows = []
    for name, words in names.items() if runs else ():
        ratio = runs[name]["cpu_seconds"] / runs["ping"]["cpu_seconds"]
        verdict = "" if name == "ping" else "met" if ratio <= FIXED_COST else "**missed**"
        rows.append((words, runs[name].get("moves", ""), f"{runs[name]['cpu_seconds']:.2f}", f"{ratio:.2f}", verdict))
    return _table(("Run", "Moves planned", "CPU seconds", "÷ `ping`", f"At most {FIXED_COST}"), rows)


def agreement():
    clusters = store.load("agreement")
    counts = Counter((row["strategy"], cause(row, trial)) for trial in clusters.values() for row in trial["rows"])
    rows = []
    for strategy in sorted({strategy for strategy, _ in counts}):
        causes = [f"{n}: {why}" for (name, why), n in counts.most_common() if name == strategy and why != SAME]
        rows.append((strategy, counts[strategy, SAME], "<br>".join(causes) or "none"))
    return _table((f"On {len(clusters)} clusters", "The same", "Differences, by cause"), rows)


def suggestions():
    return _table(("Percent: evenkeel / KRR / VPA", *sizing.MEASURES.values()), sizing.rows())


def soak():
    seeds = store.load("soak")
    measures = {
        "Runs": lambda run: run["runs"],
        "Runs that failed the task": lambda run: run["failed"],
        "Our evictions": lambda run: run["evictions"],
        "Rollouts and drains by others": lambda run: f"{run.get('rollouts', 0)} and {run['drains']}",
        "Troubles": lambda run: len(run["causes"]),
        "Troubles that cost pods": lambda run: sum(bool(each["lost"]) for each in run["causes"]),
        "Most pods lost to one trouble": lambda run: max(sum(each["lost"]) for each in run["causes"]),
        "**Troubles that cost pods in two runs**": lambda run: sum(len(each["lost"]) > 1 for each in run["causes"]),
        "**Pods lost to no known trouble**": lambda run: run.get("unexplained", 0),
        "**Services left without an endpoint by us**": lambda run: run["outages_ours"],
        "Services left without an endpoint by others": lambda run: run["outages_theirs"],
        "Farthest node from the mean cpu, at the start": lambda run: f"{run['spread_before']:.1f} points",
        "**The same at the end** (the band is 10)": lambda run: f"{run['spread_after']:.1f} points",
        "**Pods down, and holds, at the end**": lambda run: f"{run['down_after']} and {run['holds_after']}",
        "**Evictions in one more run**": lambda run: run["further_run"],
    }
    rows = [(what, *map(measure, seeds.values())) for what, measure in measures.items()] if seeds else []
    return _table(("Soak", *(f"Seed {seed}" for seed in seeds)), rows)


def drains():
    return _table(("Nodes", "Tool", *drain.MEASURES.values()), drain.rows())


def against_kubectl():
    table = _table(differential.HEADER, differential.rows())
    return table and "\n".join([table, "", *(f"- {line}" for line in differential.disagreements())]).strip()


def far_away():
    return _table(latency.HEADER, latency.rows())


def fewest_restarts():
    return _table(*restarts.table(store.load("restarts").get("seeds", {})))


def requests():
    table = _table(failed_requests.header(), failed_requests.rows())
    return table and f"{table}\n\n{failed_requests.circumstances()}"


def requests_in_short():
    return _table(*failed_requests.headline())


def simulations():
    return "\n\n".join(_table(*table) for table in simulate.tables())


def headlines():
    return _table(headline.HEADER, headline.rows())


def _runs(by_tool, found, prefix=""):
    """The words for each way to run that has a result, with that result."""
    ways = {prefix + name: words for runs in by_tool.values() for name, (words, _) in runs.items()}
    return [(words, found[name]) for name, words in ways.items() if name in found]


def _verdict(target):
    return "met" if target.met else "**missed**"


def _both(key, ours, theirs):
    return f"{ours[key]:,.0f} / " + (f"{theirs[key]:,.0f}" if theirs else "-")


def _table(header, rows):
    lines = [" | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row) for row in (header, *rows)]
    head, *body = (f"| {line} |" for line in lines)
    return "\n".join([head, "|---" * len(header) + "|", *body]) if rows else ""


SECTIONS = {
    "scenarios": scenarios,
    "outcomes": outcomes,
    "downtime": single_replicas,
    "everyday": everyday_clusters,
    "window": slow_starts,
    "soak": soak,
    "drain": drains,
    "differential": against_kubectl,
    "latency": far_away,
    "restarts": fewest_restarts,
    "requests": requests,
    "requests-in-short": requests_in_short,
    "simulate": simulations,
    "speed": speed,
    "shapes": awkward_shapes,
    "fixed": fixed_cost,
    "agreement": agreement,
    "sizing": suggestions,
    "headline": headlines,
}
