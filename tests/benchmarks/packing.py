"""The nodes that shrink frees, beside an exact solver and beside a lower bound."""

import importlib.util
import random
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from tests.builder import Cluster, anti_affinity, spread
from tests.unit.planner_runs import snapshot_of
from tests.unit.simulating import ask

from . import bytedance, store

SIZES = (8, 12, 16, 20, 24, 30, 40)
SEEDS = 14
SOLVER_SECONDS = 5  # of CP-SAT's deterministic time, which a busy machine does not shorten
SHAPES = ((4000, 16384), (8000, 16384), (8000, 32768))  # millicores and MiB
AGENT = (200, 256)
TARGET = 0.9


class Machine(NamedTuple):
    room: tuple  # what the DaemonSet leaves
    zone: str
    ssd: bool


class App(NamedTuple):
    size: tuple
    rule: str  # apart, spread, ssd, fixed or none
    on: Counter


def instance(seed):
    chance = random.Random(seed)
    machines = {}
    for index in range(SIZES[seed % len(SIZES)]):
        room = tuple(whole - part for whole, part in zip(chance.choice(SHAPES), AGENT, strict=True))
        machines[f"n{index:02d}"] = Machine(room, "abc"[index % 3], index % 4 == 0)
    free = {name: list(machine.room) for name, machine in machines.items()}
    left, apps = sum(cpu for cpu, _ in free.values()) * chance.uniform(0.35, 0.65), {}
    while sum(cpu for cpu, _ in free.values()) > left and len(apps) < 200:
        size = (chance.choice((250, 500, 750, 1000, 1500, 2000)), chance.choice((512, 1024, 2048, 4096)))
        [rule] = chance.choices(("none", "apart", "spread", "ssd", "fixed"), (55, 20, 12, 10, 3))
        on = Counter()
        for replica in range(3 if rule == "spread" else chance.randint(2, 5)):
            homes = [
                name
                for name, machine in machines.items()
                if all(have >= need for have, need in zip(free[name], size, strict=True))
                and {"apart": not on[name], "spread": machine.zone == "abc"[replica % 3], "ssd": machine.ssd}.get(
                    rule, True
                )
            ]
            if homes:
                on[home := chance.choice(homes)] += 1
                free[home] = [have - need for have, need in zip(free[home], size, strict=True)]
        if on:
            apps[f"app{len(apps)}"] = App(size, rule, on)
    return machines, apps


def cluster(machines, apps):
    c = Cluster()
    for name, ((cpu, memory), zone, ssd) in machines.items():
        c.node(name, f"{cpu + AGENT[0]}m", f"{memory + AGENT[1]}Mi", zone=zone, labels={"ssd": str(ssd)})
    c.daemonset("agent", dict.fromkeys(machines, 1), cpu=f"{AGENT[0]}m", memory=f"{AGENT[1]}Mi")
    for name, ((cpu, memory), rule, on) in apps.items():
        rules = {"apart": anti_affinity(name), "spread": spread(name), "ssd": {"nodeSelector": {"ssd": "True"}}}
        c.deployment(name, on, cpu=f"{cpu}m", memory=f"{memory}Mi", spec=rules.get(rule))
        if rule == "fixed":
            c.budget(name, max_unavailable=0)
    return c


def solve(machines, apps):
    """The most nodes that it frees, the most that it cannot rule out, and its moves. Only their pods move."""
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    gone = {name: model.new_bool_var(name) for name in machines}
    pods = {}
    for name, app in apps.items():
        for node, machine in machines.items():
            most = 0 if app.rule == "ssd" and not machine.ssd else 1 if app.rule == "apart" else app.on.total()
            pods[name, node] = count = model.new_int_var(0, most, "")
            model.add(count >= app.on[node] * (1 if app.rule == "fixed" else 1 - gone[node]))
        model.add(sum(pods[name, node] for node in machines) == app.on.total())
        if app.rule == "spread":
            zones = [sum(pods[name, node] for node in machines if machines[node].zone == zone) for zone in "abc"]
            for index in range(3):
                model.add_linear_constraint(zones[index] - zones[index - 1], -1, 1)
    for node, machine in machines.items():
        for resource, room in enumerate(machine.room):
            model.add(
                sum(pods[name, node] * app.size[resource] for name, app in apps.items()) <= room * (1 - gone[node])
            )
    moves = sum(gone[node] * count for app in apps.values() for node, count in app.on.items())
    weight = 1 + sum(app.on.total() for app in apps.values())
    model.maximize(weight * sum(gone.values()) - moves)
    solver = cp_model.CpSolver()
    solver.parameters.max_deterministic_time = SOLVER_SECONDS
    solver.parameters.num_workers, solver.parameters.interleave_search = 8, True
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        raise RuntimeError("The solver found no answer.")
    return solver.value(sum(gone.values())), -int(-solver.best_objective_bound // weight), solver.value(moves)


def run(seeds=None):
    result = store.load("simulate").get("packing", {"seeds": {}, "production": None})
    if importlib.util.find_spec("ortools"):
        result["seeds"] |= {str(seed): _beside_the_solver(seed) for seed in seeds or range(SEEDS)}
    else:
        print("Skipping the solver: install tests/benchmarks/requirements.txt, as make bench does.")
    if bytedance.path():
        result["production"] = _beside_the_bound()
    else:
        print(f"Skipping the production placement: {bytedance.NO_DATA}.")
    store.save("simulate", "packing", result)


def table(result):
    seeds, rows = list(result["seeds"].values()), []
    if seeds:
        sums = {key: sum(seed[key] for seed in seeds) for key in seeds[0]}
        equal = [seed for seed in seeds if seed["ours"] == seed["theirs"]]
        moves = " / ".join(f"{sum(seed[key] for seed in equal):,}" for key in ("our_moves", "their_moves"))
        rows += [
            (f"{len(seeds)} seeded clusters", sums["nodes"], *_shares(sums, "theirs"), f"CP-SAT; moves {moves}"),
            ("The same", sums["nodes"], *_shares(sums, "bound"), "CP-SAT's proven bound"),
        ]
    if found := result["production"]:
        rows.append(("ByteDance M3", found["nodes"], *_shares(found, "bound"), "The sums of its requests"))
    return (
        "Packing",
        "Nodes",
        "We free",
        "Compared with",
        f"Share (target: {TARGET:.0%})",
        "That figure is from",
    ), rows


def _shares(found, other):
    share = found["ours"] / found[other]
    return found["ours"], found[other], f"{share:.0%}: {'met' if share >= TARGET else '**missed**'}"


def _shrink(c, **given):
    result = ask(c, shrink=True, max_utilization=100, max_rows=0, **given)
    nodes = result["summary"]["nodes_before"]
    return {"nodes": nodes, "ours": len(result["removable"]), "our_moves": len(result["moves"])}


def _beside_the_solver(seed):
    machines, apps = instance(seed)
    theirs, bound, their_moves = solve(machines, apps)
    found = _shrink(cluster(machines, apps)) | {"theirs": theirs, "bound": bound, "their_moves": their_moves}
    print("packing", seed, found, flush=True)
    return found


def _beside_the_bound():
    c = bytedance.cluster()
    nodes = list(snapshot_of(c).nodes)

    def fewest(resource):
        sums = accumulate(sorted((node.allocatable[resource] for node in nodes), reverse=True))
        load = sum(node.load(resource) for node in nodes)
        return next(number for number, offered in enumerate(sums, 1) if offered >= load)

    found = _shrink(c, allow_downtime=True) | {"bound": len(nodes) - max(map(fewest, ("cpu", "memory", "pods")))}
    print("packing ByteDance M3", found, flush=True)
    return found
