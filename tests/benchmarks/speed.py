"""How long a whole `ansible-playbook --check` takes, and how much memory it needs."""

import json
import re
import sys
from functools import partial

from tests.lab.ansible_runs import Ansible
from tests.lab.process import Process

from . import bare, store, upstream
from .fleet import POLICIES, VARIANTS, fleet, snapshot
from .outcomes import UNLIMITED
from .stopwatch import watch

LIVE_NODES, SNAPSHOT_NODES = 1000, 5000
# Further sizes in nodes: one that shows what any run costs, and the largest whose plan is rehearsed.
LANDMARKS = {"least": 10, "rehearsed": 333}
READERS = ("k8s_node_utilization", "k8s_qos_audit")


def live(lab, folder, nodes, repeat, tools):
    lab.reset()
    lab.load(fleet(nodes))
    record = partial(_record, "live", nodes, repeat)
    record("bare", partial(_bare, folder, "listing", lab.server, lab.ca_file, TOKEN=lab.token))
    for name, policy in POLICIES.items():
        if "evenkeel" in tools:
            record(f"{name}.evenkeel", partial(_plan, lab, policy=policy))
        if "upstream" in tools:
            record(f"{name}.upstream", partial(_dry_run, lab, policy))


def snapshots(folder, nodes, repeat, variants):
    ansible = Ansible(folder, kubeconfig=None)
    plan = partial(_plan, ansible, policy=POLICIES["five"])
    for variant in variants or VARIANTS:
        for scale, size in LANDMARKS.items() if variant == "plain" else ():
            _record("snapshots", size, repeat, f"{variant}.{scale}.plan", partial(plan, snapshot=snapshot(size)))
        for scale, size in (("small", nodes // 10), ("large", nodes)):
            path, record = snapshot(size, variant), partial(_record, "snapshots", size, repeat)
            record(f"{variant}.{scale}.bare", partial(_bare, folder, "loads", path))
            record(f"{variant}.{scale}.plan", partial(plan, snapshot=path))
            for module in READERS if variant == "plain" else ():
                record(f"{variant}.{scale}.{module}", partial(_read, ansible, folder, module, path))


def _record(part, nodes, repeat, name, measure):
    """Keep the run of median time."""
    runs = sorted((measure() for _ in range(repeat)), key=lambda run: run["seconds"])
    result = {"nodes": nodes, **runs[repeat // 2], "all_seconds": [round(run["seconds"], 2) for run in runs]}
    store.save(part, name, result)
    print(part, name, result, flush=True)


def _bare(folder, *args, **env):
    process = Process([sys.executable, "-P", bare.__file__, *args], folder / "bare.log", env)
    return watch(process) | {"seconds": float(process.output)}


def _plan(ansible, **options):
    variables = {f"rebalance_{name}": value for name, value in (options | UNLIMITED).items()}
    process = ansible.start_playbook("rebalance.yml", "--check", extra_vars=variables)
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
