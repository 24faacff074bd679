"""Failed requests on real containers: k8s_drain beside kubectl drain, and beside each app's own rollout."""

import os
import statistics
import time

from tests.lab.containers import ContainerLab, app, cgroups
from tests.lab.containers.catalogue import APPS, Sample, all_apps
from tests.lab.containers.traffic import CONNECTIONS

from . import store

PART = "requests"
RUNS = 5
NODE = "node-1"
SHARE_OF_KUBECTL = 1 / 20
# An app that crashes may never settle, so its requests count for a fixed time. Both are in seconds.
CRASH_AFTER, CRASH_WATCH = 5, 40
CRASHING = {"crashing": Sample(f"A probe, and new pods crash after {CRASH_AFTER} s", app())}


def _evenkeel(lab, names):
    """A drain that refused to start would fail no request either."""
    result = lab.module("k8s_drain", {"name": NODE}).result
    outcomes = {move["outcome"] for move in result.get("moves", ())}
    if outcomes != ({"rolled_back"} if names is CRASHING else {"moved"}):
        raise RuntimeError(f"The drain did not go as it should: {result['msg']}")


def _kubectl_drain(lab, names):
    lab.kubectl("drain", NODE)


def _rollouts(lab, names):
    """One app after another, so that no rollout waits for a kube-proxy that another keeps busy."""
    for name in names:
        lab.kubectl("rollout", "restart", f"deployment/{name}")
        lab.kubectl("rollout", "status", f"deployment/{name}")
        if name not in CRASHING:
            time.sleep(3)


TOOLS = {
    "evenkeel": ("`k8s_drain`", _evenkeel),
    "rollout": ("`kubectl rollout restart`", _rollouts),
    "kubectl": ("`kubectl drain`", _kubectl_drain),
}


def run(repeat=None):
    """The tools take turns, so that a busy spell of the machine strikes them alike."""
    runs = {tool: [] for tool in TOOLS}
    for _ in range(repeat or RUNS):
        for tool, (_, move) in TOOLS.items():
            runs[tool].append({"failed": _working(move) | _crashing(move), "load": os.getloadavg()[0]})
            print(PART, tool, runs[tool][-1], flush=True)
        for tool, found in runs.items():
            store.save(PART, tool, {"runs": found, "cgroup": cgroups.version(), "cores": os.cpu_count()})


def _working(move):
    with ContainerLab() as lab:
        lab.load(all_apps({NODE: 1}))
        with lab.traffic(*APPS) as traffic:
            move(lab, APPS)
            lab.settle()
            traffic.wait_for_answers(100)
    if stayed := [name for name in APPS if len(traffic.answered_by(name)) < 2]:
        raise RuntimeError(f"These apps got no new pod: {', '.join(stayed)}")
    return _counts(traffic, APPS)


def _crashing(move):
    with ContainerLab() as lab:
        lab.load(all_apps({NODE: 1}, CRASHING))
        lab.change_new_pods(crash_after=CRASH_AFTER)
        with lab.traffic(*CRASHING) as traffic:
            end = time.monotonic() + CRASH_WATCH
            move(lab, CRASHING)
            time.sleep(max(end - time.monotonic(), 0))
    return _counts(traffic, CRASHING)


def _counts(traffic, names):
    return {name: {kind: len(traffic.failed(name, kind)) for kind in CONNECTIONS} for name in names}


def failures(result, name, kinds=CONNECTIONS):
    """For each run."""
    return [sum(each["failed"][name][kind] for kind in kinds) for each in result["runs"]]


def misses(found, name, has_probe):
    """By the mean of the runs, with both kinds of connection added up."""
    ours, rollout, kubectl = (statistics.mean(failures(found[tool], name)) for tool in TOOLS)
    missed = {
        "more than the rollout": ours > rollout,
        "over 1 in 20 of `kubectl drain`": has_probe and ours > kubectl * SHARE_OF_KUBECTL,
    }
    return [words for words, applies in missed.items() if applies]


def header():
    return ("The app", "Connections", *(words for words, _ in TOOLS.values()), "Targets")


def rows():
    found, table = store.load(PART), []
    for name, sample in (APPS | CRASHING).items() if found else ():
        missed = ", ".join(misses(found, name, sample.has_probe))
        verdict = f"**missed**: {missed}" if missed else "met"
        for kind, words, last in zip(CONNECTIONS, (sample.words, ""), (verdict, ""), strict=True):
            table.append((words, kind, *(_spread(failures(found[tool], name, [kind])) for tool in TOOLS), last))
    return table


def circumstances():
    found = store.load(PART)
    ours, loads = found["evenkeel"], [each["load"] for result in found.values() for each in result["runs"]]
    return (
        f"Each tool ran {len(ours['runs'])} times, on cgroup v{ours['cgroup']} and {ours['cores']} cores. "
        f"The machine's load average after a run was {min(loads):.1f} to {max(loads):.1f}."
    )


def headline():
    """The README's table: one row for each app, with both kinds of connection added up."""
    found = store.load(PART)
    rows = [
        (sample.words, *(f"{statistics.mean(failures(found[tool], name)):,.1f}" for tool in TOOLS))
        for name, sample in ((APPS | CRASHING).items() if found else ())
    ]
    return ("The app", *(words for words, _ in TOOLS.values())), rows


def _spread(counts):
    low, high = min(counts), max(counts)
    return str(low) if low == high else f"{statistics.mean(counts):.1f} ({low} to {high})"
