"""The default policy's moves beside the fewest that an exact solver finds."""

import hashlib
import importlib.util
import inspect
import json
import random
import time
from collections import Counter
from typing import NamedTuple

from tests.builder import Cluster, anti_affinity
from tests.unit.planner_runs import plan, snapshot_of

from . import STORE, store

SIZES = (4, 6, 8, 12, 16, 24, 40)
# These are for the published figures alone. The search was tuned on the seeds from 0 to 20.
HELD_OUT = range(1000, 1028)
# Of CP-SAT's deterministic time, which a busy machine does not shorten. It gets the second if it has found nothing.
SOLVER_SECONDS = (4, 20)
SHAPES = ((4000, 16384), (8000, 32768), (8000, 32768), (16000, 65536))  # millicores and MiB
AGENT = (150, 256)
BAND = 10
KINDS = ("every pod can surge", "mixed priorities", "pods that cannot move", "no surge")
IN_ALL, ON_ANY = 1.15, 2


class Machine(NamedTuple):
    size: tuple
    pool: str


class App(NamedTuple):
    size: tuple
    pool: str
    priority: int
    rule: str  # apart, fixed or none
    on: Counter


class Case(NamedTuple):
    kind: str
    machines: dict
    apps: dict

    @property
    def surge(self):
        return self.kind != "no surge"


def instance(seed):
    """The kind and the size go round with the seed. From 12 nodes up, half of the clusters have several pools."""
    chance, count, kind = random.Random(seed), SIZES[seed % len(SIZES)], KINDS[seed % len(KINDS)]
    pools = chance.choice((1, 1, 2, 3)) if count >= 12 else 1
    case = Case(kind, {}, {})
    for pool in range(pools):
        shapes = chance.sample(SHAPES, chance.choice((1, 2)))
        names = [f"n{index:02d}" for index in range(pool, count, pools)]
        case.machines.update({name: Machine(chance.choice(shapes), f"p{pool}") for name in names})
        _fill(chance, case, names)
    return case


def _fill(chance, case, names):
    """A quarter of the nodes have joined lately. Sizes have a long tail, and cpu and memory go their own ways."""
    new = chance.sample(names, max(len(names) // 4, 1))
    shares = {name: chance.uniform(0.05, 0.35) if name in new else chance.uniform(0.55, 0.9) for name in names}
    free = {name: [whole * shares[name] for whole in case.machines[name].size] for name in names}
    usual, misses = min(case.machines[name].size[0] for name in names) / 18, 0
    while misses < 5:
        cpu = usual * min(chance.lognormvariate(0, 0.8), 4)
        size = (max(round(cpu / 10), 2) * 10, max(round(cpu * chance.uniform(1.5, 6) / 16), 2) * 16)
        fixed = 25 if case.kind == "pods that cannot move" else 0
        [rule] = chance.choices(("none", "apart", "fixed"), (90 - fixed, 10, fixed))
        on = Counter()
        for _ in range(chance.choice((1, 1, 1, 2, 2, 3, 4))):
            may_share = rule == "none" and chance.random() < 0.15
            homes = [n for n in names if free[n][0] >= size[0] and free[n][1] >= size[1] and (may_share or not on[n])]
            if homes:
                [home] = chance.choices(homes, [free[name][0] for name in homes])
                on[home] += 1
                free[home] = [have - need for have, need in zip(free[home], size, strict=True)]
        misses += not on
        if on:
            priority = chance.choice((0, 0, 100, 1000)) if case.kind == "mixed priorities" else 0
            case.apps[f"app{len(case.apps)}"] = App(size, case.machines[names[0]].pool, priority, rule, on)


def cluster(case):
    c = Cluster()
    for name, ((cpu, memory), pool) in case.machines.items():
        c.node(name, f"{cpu}m", f"{memory}Mi", labels={"eks.amazonaws.com/nodegroup": pool})
    c.daemonset("agent", dict.fromkeys(case.machines, 1), cpu=f"{AGENT[0]}m", memory=f"{AGENT[1]}Mi")
    rules = {"apart": anti_affinity, "fixed": lambda name: {"volumes": [{"name": "data", "emptyDir": {}}]}}
    for name, ((cpu, memory), _, priority, rule, on) in case.apps.items():
        spec = rules[rule](name) if rule in rules else None
        c.deployment(name, on, cpu=f"{cpu}m", memory=f"{memory}Mi", priority=priority or None, spec=spec)
    return c


def _load(case, places, node, axis):
    return AGENT[axis] + sum(app.size[axis] * places[name][node] for name, app in case.apps.items())


def bands(case):
    """The least and the most that each node may hold of each resource. The engine has no part in this."""
    places, edges = {name: app.on for name, app in case.apps.items()}, {}
    for axis in (0, 1):
        loads = {node: _load(case, places, node, axis) for node in case.machines}
        for node, (size, pool) in case.machines.items():
            peers = [name for name, machine in case.machines.items() if machine.pool == pool]
            load, whole = sum(loads[name] for name in peers), sum(case.machines[name].size[axis] for name in peers)
            low, high = (size[axis] * (100 * load + points * whole) / (100 * whole) for points in (-BAND, BAND))
            # The engine counts cpu in millicores, so an edge that lies between two is the lower one.
            edges[node, axis] = (int(low) if axis == 0 else -int(-low // 1), min(int(high), size[axis]))
    return edges


def outcome(case, moves):
    """What these moves come to. Each is an app, the node that it leaves and the node where it lands."""
    places = {name: app.on.copy() for name, app in case.apps.items()}
    for name, source, target in moves:
        places[name].update({source: -1, target: 1})
    edges = bands(case).items()
    outside = {node for (node, axis), (low, high) in edges if not low <= _load(case, places, node, axis) <= high}
    important = sum(case.apps[name].priority > 0 for name, _, _ in moves)
    duplicates = sum(max(n - _share(case, app), 0) for name, app in case.apps.items() for n in places[name].values())
    return {"moves": len(moves), "outside": len(outside), "important": important, "duplicates": duplicates}


def _share(case, app):
    return -(-app.on.total() // sum(machine.pool == app.pool for machine in case.machines.values()))


def solve(case):
    """The fewest duplicates, then nodes outside the band, then moves of each priority from the highest down.

    It says only where pods end. So it need not find an order for its moves, nor get the scheduler to follow them.
    """
    answers = []
    for pool in sorted({machine.pool for machine in case.machines.values()}):
        attempts = (_solve_pool(case, pool, seconds) for seconds in SOLVER_SECONDS)
        if not (answer := next(filter(None, attempts), None)):
            return None
        answers.append(answer)
    return {
        **outcome(case, [move for moves, _ in answers for move in moves]),
        "proved": all(proved for _, proved in answers),
    }


def _solve_pool(case, pool, seconds):
    from ortools.sat.python import cp_model

    model, edges = cp_model.CpModel(), bands(case)
    nodes = [name for name, machine in case.machines.items() if machine.pool == pool]
    places, costs = {name: app.on.copy() for name, app in case.apps.items()}, []
    for name, app in case.apps.items():
        if app.pool != pool or app.rule == "fixed" or (app.on.total() == 1 and not case.surge):
            continue
        share = 1 if app.rule == "apart" else _share(case, app)
        places[name] = Counter({node: model.new_int_var(0, max(share, app.on[node]), "") for node in nodes})
        model.add(sum(places[name].values()) == app.on.total())
        for node, count in app.on.items():
            left = model.new_int_var(0, count, "")
            model.add(left == count - places[name][node] if count >= share else left >= count - places[name][node])
            costs.append(left * {0: 1, 100: 100, 1000: 10_000}[app.priority])
            if count > share:
                duplicates = model.new_int_var(0, count - share, "")
                model.add(duplicates >= places[name][node] - share)
                costs.append(duplicates * 100_000_000)
    for node in nodes:
        outside = model.new_bool_var(node)
        costs.append(outside * 1_000_000)
        for axis in (0, 1):
            (low, high), load = edges[node, axis], _load(case, places, node, axis)
            before = _load(case, {name: app.on for name, app in case.apps.items()}, node, axis)
            model.add(load <= high + max(before - high, 0) * outside)
            model.add(load >= low - max(low, 0) * outside)
    model.minimize(sum(costs))
    solver = cp_model.CpSolver()
    solver.parameters.max_deterministic_time, solver.parameters.num_workers = seconds, 1
    solver.parameters.linearization_level = 2
    if (status := solver.solve(model)) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None
    moves = []
    for name, app in case.apps.items():
        after = Counter({node: solver.value(count) for node, count in places[name].items()})
        moves += [(name, *pair) for pair in zip((app.on - after).elements(), (after - app.on).elements(), strict=True)]
    return moves, status == cp_model.OPTIMAL


def solved(case):
    """An answer is kept for as long as the case and the solver's model stay the same."""
    key = repr(
        (case, bands(case), SOLVER_SECONDS, [inspect.getsource(part) for part in (solve, _solve_pool, _share, outcome)])
    )
    path = STORE / "solved" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
    if not path.exists():
        answer = solve(case)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(answer))
    return json.loads(path.read_text())


def planned(case):
    snapshot, options = snapshot_of(cluster(case)), {"surge": case.surge, "max_evictions": 10_000}
    began = time.process_time()
    moves = [(move.workload.name, move.pod.node, move.placement.node) for move in plan(snapshot, **options).moves]
    seconds = round(time.process_time() - began, 2)
    return outcome(case, moves) | {"second_run": len(plan(snapshot, **options).moves), "seconds": seconds}


def run(seeds=None):
    if not importlib.util.find_spec("ortools"):
        print("Skipping the solver: install tests/benchmarks/requirements.txt, as make bench does.")
        return
    found = {}
    for seed in seeds or HELD_OUT:
        case = instance(seed)
        found[seed] = {"kind": case.kind, "nodes": len(case.machines), "ours": planned(case), "theirs": solved(case)}
        print("restarts", seed, found[seed], flush=True)
    store.save("restarts", "seeds", found)


def table(found):
    """A cluster for which the solver has found no answer is counted, and is in no figure."""
    cases = [case for case in found.values() if case["theirs"]]
    groups = {kind.capitalize(): [case for case in cases if case["kind"] == kind] for kind in KINDS}
    groups["Those where the solver proved its optimum"] = [case for case in cases if case["theirs"]["proved"]]
    groups[f"**All** that it answered, of {len(found)}"] = cases
    header = (
        "Clusters",
        "Number (optimum proved)",
        "Moves: ours / CP-SAT's",
        f"Ratio (target: {IN_ALL})",
        f"Worst ratio (target: {ON_ANY})",
        "Moves of higher priority",
        "Nodes left outside",
        "Of ours, where it leaves none (target: 0)",
        "Duplicates left",
        "Second run",
    )
    return header, [(name, *_row(group)) for name, group in groups.items() if group]


def _row(cases):
    def both(key):
        return [sum(case[who][key] for case in cases) for who in ("ours", "theirs")]

    ours, theirs = both("moves")
    return (
        f"{len(cases)} ({sum(case['theirs']['proved'] for case in cases)})",
        f"{ours} / {theirs}",
        f"{ours / max(theirs, 1):.2f}",
        f"{max(case['ours']['moves'] / max(case['theirs']['moves'], 1) for case in cases):.2f}",
        "{} / {}".format(*both("important")),
        "{} / {}".format(*both("outside")),
        sum(case["ours"]["outside"] for case in cases if not case["theirs"]["outside"]),
        "{} / {}".format(*both("duplicates")),
        sum(case["ours"]["second_run"] for case in cases),
    )
