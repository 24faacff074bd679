"""k8s_drain must empty every node that the real kubectl drain empties without harm, and do none itself.

Each tool drains one node of the same seeded cluster. If it reports success, the node is rebooted.
"""

import contextlib
import time
from collections import Counter

from tests.integration.draining import run_drain
from tests.lab.binaries import program
from tests.lab.operators import operate
from tests.lab.operators.rook import COLLECTOR
from tests.lab.pods import is_active, node_of
from tests.lab.process import Process

from . import store
from .differential_clusters import KINDS, NODE, Scene
from .differential_harm import harm_done, not_recovered

SEEDS = range(len(KINDS))
HANG = 14  # the seconds after which kubectl counts as hung. It asks every 5 s, so it has asked three times
LIMIT = 25  # our timeout, which also has to cover the start of the replacements
OPTIONS = {"delete": {"ignore_daemonsets": True, "delete_emptydir_data": True}, "node_returns": True, "timeout": LIMIT}
KUBECTL = {
    "emptied": "Emptied it without harm",
    "harmed": "Did harm",
    "hung": "Hung",
    "failed": "Failed",
}
HEADER = (
    "`kubectl drain`",
    "Clusters",
    "We emptied it",
    "We refused",
    "We gave up",
    "We did harm",
    "Check mode differed",
)


def run(lab, seeds=None, tools=None):
    for seed in seeds or SEEDS:
        for tool in tools or TOOLS:
            store.announce("differential", f"{seed:03d}.{tool}", measure(lab, seed, TOOLS[tool]))
    for line in disagreements():
        print(line)


def pairs():
    """For each seed on which both have run: the seed, kubectl's result and ours."""
    found = store.load("differential")
    seeds = [name.partition(".")[0] for name in found if name.endswith(".evenkeel")]
    return [(int(s), found[f"{s}.kubectl"], found[f"{s}.evenkeel"]) for s in seeds if f"{s}.kubectl" in found]


def verdict(result):
    return "harmed" if result["harm"] else result["ended"]


def rows():
    table = []
    for key, words in KUBECTL.items():
        if ours := [ours for _, theirs, ours in pairs() if verdict(theirs) == key]:
            counts = Counter(map(verdict, ours))
            counts["gave up"] += counts["failed"]
            ends = (counts[end] for end in ("emptied", "refused", "gave up", "harmed"))
            table.append((words, len(ours), *ends, sum(bool(each["check_differs"]) for each in ours)))
    return table


def disagreements():
    """One line for each way in which we fell short on a seed."""
    for seed, theirs, ours in pairs():
        where = f"Seed {seed} ({'; '.join(ours['kinds'])})"
        if verdict(theirs) == "emptied" and ours["ended"] != "emptied":
            yield f"{where}: kubectl emptied the node without harm, and we {ours['ended']}."
        if ours["harm"]:
            yield f"{where}: we did harm: {', '.join(ours['harm'])}."
        if ours["check_differs"]:
            yield f"{where}: {ours['check_differs']}."


def measure(lab, seed, drain):
    lab.reset()
    scene = Scene(seed)
    with operate(lab, scene.c, *scene.operators, controllers=scene.controllers) as running:
        view, before = running.view, running.view.pods()
        for prepare in scene.preparations:
            prepare(lab, view)
            lab.settle()
        with lab.witness() as seen:
            began = time.monotonic()
            result = {"kinds": scene.kinds} | drain(lab)
            result["seconds"] = round(time.monotonic() - began)
            # Patching a node takes longer than starting a pod, so kubectl's replacements get that time too.
            with contextlib.suppress(TimeoutError):
                lab.settle(5)
            if result["ended"] == "emptied":
                _reboot(lab, view, result)
            lab.patch(f"/api/v1/nodes/{NODE}", {"spec": {"unschedulable": None}})
            missing = not_recovered(view, before)
    return result | {"harm": harm_done(running, seen, before, view.pods()) + missing}


def _reboot(lab, view, result):
    """A success that leaves a pod on the node without saying so is a failure."""
    view.catch_up()
    pods = [pod["metadata"] for pod in view.pods() if node_of(pod) == NODE and is_active(pod)]
    left = {pod["name"] for pod in pods if not _is_an_agent(pod)}
    if unsaid := left - set(result.get("left_behind", ())):
        result.update(ended="failed", still_there=sorted(unsaid))
    lab.kubelet.power_off(NODE)
    view.look()
    lab.kubelet.restart_pods(NODE)


def _is_an_agent(metadata):
    """Rook runs its crash collector on each node as a DaemonSet would, and puts back one that is evicted too soon."""
    return metadata["ownerReferences"][0]["kind"] == "DaemonSet" or COLLECTOR.items() <= metadata["labels"].items()


def _evenkeel(lab):
    with lab.witness(patience=0) as seen:
        check = run_drain(lab, NODE, check=True, **OPTIONS)
    real = run_drain(lab, NODE, **OPTIONS)
    ended = "emptied" if not real["failed"] else "gave up" if real["cordoned"] else "refused"
    return {
        "ended": ended,
        "left_behind": [row["pod"] for row in real["left_behind"]],
        "check_differs": "check mode wrote to the cluster" if seen.writes else _difference(check, real),
        "reports": {"check": check["msg"], "run": real["msg"]},
    }


def _difference(check, real):
    if check["failed"] != real["failed"]:
        return "the check failed, and the run did not" if check["failed"] else "the check passed, and the run failed"
    planned, made = ({f"{move['pod']} by {move['method']}" for move in each["moves"]} for each in (check, real))
    if not real["failed"] and planned != made:
        foreseen, done = (", ".join(sorted(moves)) or "nothing" for moves in (planned - made, made - planned))
        return f"only the check has {foreseen}, and only the run {done}"
    return None


def _kubectl(lab, tries=2):
    """After an error it is run once more, as a person would, since Strimzi's denial ends it at once."""
    command = [program("kubectl"), "drain", NODE, "--ignore-daemonsets", "--delete-emptydir-data"]
    folder = lab.kubeconfig.parent
    process = Process(command, folder / "drain.log", {"KUBECONFIG": str(lab.kubeconfig), "HOME": str(folder)})
    try:
        # Its own --timeout does not interrupt the waits that a Retry-After asks for.
        ended = "failed" if process.wait(HANG) else "emptied"
    except TimeoutError:
        ended = "hung"
    if ended == "failed" and tries > 1:
        time.sleep(3)
        return _kubectl(lab, tries - 1)
    return {"ended": ended, "reports": {"run": process.output[-400:]}}


TOOLS = {"kubectl": _kubectl, "evenkeel": _evenkeel}
