"""How long a whole `ansible-playbook --check` takes, and how much memory it needs."""

import json
import re
import subprocess
import sys
from functools import partial

from tests.lab import Lab
from tests.lab.ansible_runs import Ansible
from tests.lab.process import Process

from . import CHECKOUT, bare, store, upstream
from .fleet import POLICIES, VARIANTS, fleet, snapshot
from .outcomes import UNLIMITED
from .stopwatch import watch

LIVE_NODES, SNAPSHOT_NODES = 1000, 5000
# Further sizes in nodes: one that shows what any run costs, and the largest whose plan has a look-ahead.
LANDMARKS = {"least": 10, "look-ahead": 333}
# With only these rights, admission cannot be asked.
READ_ALL = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
# The first release, and the size in nodes at which a plan is held against its plan.
FIRST_RELEASE, COMPARED_NODES = "89b8dcc", 2500
READERS = ("k8s_node_utilization", "k8s_qos_audit")


def live(lab, folder, nodes, repeat, tools):
    lab.reset()
    lab.load(fleet(nodes))
    measures = {"bare": partial(_bare, folder, "listing", lab.server, lab.ca_file, TOKEN=lab.token)}
    for name, policy in POLICIES.items():
        if "evenkeel" in tools:
            measures[f"{name}.evenkeel"] = partial(_plan, lab, policy=policy)
        if "upstream" in tools:
            measures[f"{name}.upstream"] = partial(_dry_run, lab, policy)
    if "evenkeel" in tools:
        reader = lab.kubeconfig_for(lab.token_for([READ_ALL]))
        measures["five.unasked"] = partial(_plan, lab, policy=POLICIES["five"], connection={"kubeconfig": str(reader)})
    _record("live", repeat, {(name, nodes): measure for name, measure in measures.items()})


def fixed_cost(lab, folder, repeat):
    """What any run costs: the default policy on a small cluster, beside the least that a playbook can do."""
    nodes = LANDMARKS["least"]
    lab.reset()
    lab.load(fleet(nodes))
    ping = folder / "ping.yml"
    ping.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [{"ping": {}}]}]))
    measures = {
        ("ping", 0): lambda: watch(lab.start_playbook(ping)),
        ("live", nodes): partial(_plan, lab),
        ("snapshot", nodes): partial(_plan, lab, snapshot=snapshot(nodes)),
    }
    _record("fixed", repeat, measures, by="cpu_seconds")


def snapshots(folder, nodes, repeat, variants):
    ansible = Ansible(folder, kubeconfig=None)
    plan = partial(_plan, ansible, policy=POLICIES["five"])
    for variant in variants or VARIANTS:
        measures = {}
        for scale, size in LANDMARKS.items() if variant == "plain" else ():
            measures[f"{variant}.{scale}.plan", size] = partial(plan, snapshot=snapshot(size))
        for scale, size in (("small", nodes // 10), ("large", nodes)):
            path = snapshot(size, variant)
            measures[f"{variant}.{scale}.bare", size] = partial(_bare, folder, "loads", path)
            measures[f"{variant}.{scale}.plan", size] = partial(plan, snapshot=path)
            for module in READERS if variant == "plain" else ():
                measures[f"{variant}.{scale}.{module}", size] = partial(_read, ansible, folder, module, path)
        _record("snapshots", repeat, measures)


def beside_the_first_release(folder, repeat):
    """It is taken from the checkout's history."""
    (old := folder / "1.0.0").mkdir()
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=CHECKOUT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=old, check=True)
    plan = partial(_plan, Ansible(folder, kubeconfig=None), policy=POLICIES["five"], snapshot=snapshot(COMPARED_NODES))
    _record("release", repeat, {("now", COMPARED_NODES): plan, ("1.0.0", COMPARED_NODES): partial(plan, tree=old)})


def _record(part, repeat, measures, by="seconds"):
    """Keep each measure's run of median time. They take turns, so that a machine that slows down slows them all."""
    rounds = [[measure() for measure in measures.values()] for _ in range(repeat)]
    for (name, nodes), runs in zip(measures, zip(*rounds, strict=True), strict=True):
        median = sorted(runs, key=lambda run: run[by])[repeat // 2]
        result = {"nodes": nodes, **median, "all_seconds": [round(run["seconds"], 2) for run in runs]}
        store.save(part, name, result)
        print(part, name, result, flush=True)


def _bare(folder, *args, **env):
    process = Process([sys.executable, "-P", bare.__file__, *args], folder / "bare.log", env)
    return watch(process) | {"seconds": float(process.output)}


def _plan(ansible, tree=CHECKOUT, **options):
    variables = {f"rebalance_{name}": value for name, value in (options | UNLIMITED).items()}
    waits = {"real_waits": True} if isinstance(ansible, Lab) else {}
    env = {"ANSIBLE_CONFIG": tree / "ansible.cfg"}
    process = ansible.start_playbook(tree / "rebalance.yml", "--check", extra_vars=variables, env=env, **waits)
    cost = watch(process)
    if not (said := re.search(r"Would evict (\d+) pod", process.output)):
        raise RuntimeError(f"The playbook planned no move:\n{process.output[-3000:]}")
    return cost | {"moves": int(said[1])}


def _dry_run(lab, policy):
    process = upstream.start(lab, policy, "--dry-run")
    return watch(process) | {"moves": len(upstream.entries(process.output, "Evicted pod in dry run mode"))}


def _read(ansible, folder, module, path):
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "tasks": [{f"evenkeel.k8s.{module}": {"snapshot": str(path)}}],
    }
    playbook = folder / "read.yml"
    playbook.write_text(json.dumps([play]))
    return watch(ansible.start_playbook(playbook, "--check"))
