"""What we set out to reach, and whether the stored results do."""

from typing import NamedTuple

from .fleet import VARIANTS
from .scenarios import SCENARIOS
from .speed import READERS

# The most that a run on a small cluster should cost, as a multiple of a playbook of one ping.
FIXED_COST = 1.5


class Target(NamedTuple):
    what: str
    figure: float
    limit: float

    @property
    def met(self):
        return self.figure <= self.limit


def outcome_misses(name, ours, theirs):
    """In words. Without upstream's result, the targets that compare with it are left out."""
    goal, sampled = SCENARIOS[name].goal, ours["nodes"] > 100
    misses = {
        "Pending pods": ours["pending"],
        "outages": ours["outages"],
        "a second run evicts": ours["second_run"],
        "over 2% wasted": ours["wasted"] > ours["evictions"] / 50,
        f"over {goal} evictions": goal and ours["evictions"] > goal,
        "more than one listing": ours["pod_listings"] > 1,
        "leaves more than upstream": theirs and ours["left"] > theirs["left"],
        "wastes no less than upstream": theirs and sampled and ours["wasted"] >= max(theirs["wasted"], 1),
    }
    return [miss for miss, found in misses.items() if found]


def speed_targets(live, snapshots, outcomes):
    results = live | snapshots

    def ratio(what, first, second, limit, measure="seconds"):
        if first in results and second in results:
            yield Target(what, results[first][measure] / results[second][measure], limit)

    yield from ratio("Live, five strategies: time ÷ upstream's", "five.evenkeel", "five.upstream", 0.3)
    yield from ratio("The same without asking admission", "five.unasked", "five.upstream", 0.3)
    yield from ratio("Live, five strategies: memory ÷ upstream's", "five.evenkeel", "five.upstream", 0.2, "mebibytes")
    yield from ratio("Snapshot of 75,000 pods: time ÷ 1.0.0's", "now", "1.0.0", 0.8)
    yield from ratio("Live, five strategies: time ÷ bare listing", "five.evenkeel", "bare", 3)
    yield from ratio("Live, one strategy: time ÷ bare listing", "one.evenkeel", "bare", 3)
    yield from ratio("Snapshot: time ÷ bare `json.loads`", "plain.large.plan", "plain.large.bare", 4)
    if plan := results.get("plain.large.plan"):
        yield Target("Snapshot: memory in GiB", plan["mebibytes"] / 1024, 2)
    for name in VARIANTS:
        large, small = f"{name}.large.plan", f"{name}.small.plan"
        yield from ratio(f"Ten times the cluster, {name}: time", large, small, 13)
        yield from ratio(f"Ten times the cluster, {name}: memory", large, small, 13, "mebibytes")
    for module in READERS:
        yield from ratio(f"`{module}`: time ÷ the plan's", f"plain.large.{module}", "plain.large.plan", 1)
    if run := outcomes.get("mixed.evenkeel"):
        yield Target("API requests for each eviction, in `mixed`", run["requests"] / run["evictions"], 6)
