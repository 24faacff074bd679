"""k8s_simulate beside the real scheduler and an exact solver, and its cost beside that of a dry run."""

import time
from statistics import median

from tests.builder import ZONE
from tests.integration.what_ifs import FIRST_SHAPED, agrees, predict_and_change, ranges, waiting
from tests.lab import Lab
from tests.lab.ansible_runs import Ansible

from . import packing, store
from .fleet import snapshot
from .outcomes import UNLIMITED
from .stopwatch import watch

CASES, TO_A_CLUSTER = 2 * FIRST_SHAPED, 12
NODES = 1000
DRY_RUN = "A dry run of the default policy"
# Each question, and the most that it may cost, in dry runs.
QUESTIONS = {
    "`remove_nodes`, one": ({"remove_nodes": ["node-00001"]}, 1.5),
    "`remove_selector`, a zone of three": ({"remove_selector": f"{ZONE}=zone-0"}, 1.5),
    "`add_nodes` and `scale`": ({"add_nodes": {"node-00001": 10}, "scale": {"app-00005": 500}}, 1.5),
    "`explain`": ({"explain": "app-00005"}, 1.5),
    "`tolerate: node`": ({"tolerate": "node"}, 3),
    "`shrink`": ({"shrink": True}, 5),
}
MOST_MEMORY, TENFOLD = 1.5, 13
TENTH = "`shrink` on a tenth of the nodes"


def predictions(folder):
    cases = {}
    with Lab(folder) as lab:
        for first in range(0, CASES, TO_A_CLUSTER):
            lab.reset()
            answers = predict_and_change(lab, range(first, first + TO_A_CLUSTER))
            real = _at_rest(lab)
            for case, answer in answers.items():
                found = {
                    name: answer["summary"][name] for name in ("fits", "unschedulable", "not_created", "preempted")
                }
                cases[case.name] = found | {"ranges": ranges(answer), "real": real[case.name]}
                print(case.name, case.kind, cases[case.name], flush=True)
    store.save("simulate", "predictions", cases)


def _at_rest(lab):
    """A pod may be in the scheduler's back-off, so two looks some seconds apart must agree."""
    earlier = None
    for _ in range(40):
        if (now := waiting(lab)) is not None and now == earlier:
            return now
        earlier = now
        time.sleep(3)
    raise TimeoutError("The scheduler did not come to rest.")


def costs(folder, nodes, repeat):
    ansible, dump = Ansible(folder, kubeconfig=None), {"snapshot": str(snapshot(nodes)), "max_rows": 500}
    tasks = {DRY_RUN: ("k8s_deschedule", UNLIMITED)}
    tasks |= {name: ("k8s_simulate", question) for name, (question, _) in QUESTIONS.items()}
    tasks[TENTH] = ("k8s_simulate", {"shrink": True, "snapshot": str(snapshot(nodes // 10))})
    runs = {name: [] for name in tasks}
    for _ in range(repeat):
        for name, (module, arguments) in tasks.items():
            runs[name].append(watch(ansible.start_module(module, dump | arguments, check=True)))
            print(name, runs[name][-1], flush=True)
    medians = {name: {key: median(each[key] for each in own) for key in own[0]} for name, own in runs.items()}
    store.save("simulate", "costs", {"nodes": nodes, "tasks": medians})


def tables():
    """The header and the rows of each."""
    found = store.load("simulate")
    made = {"predictions": _prediction_table, "packing": packing.table, "costs": _cost_table}
    return [table(found[name]) for name, table in made.items() if name in found]


def _prediction_table(by_name):
    cases = list(by_name.values())
    false_fits = sum(case["fits"] and any(case["real"]) for case in cases)
    ranged = [case for case in cases if any(fewest < most for fewest, most in case["ranges"])]
    agreed = sum(agrees(case["ranges"], case["real"]) for case in cases)
    exact = sum([case["unschedulable"], case["not_created"]] == case["real"] for case in cases)
    share = agreed / len(cases)
    return (f"Of {len(cases)} changes on the lab", "Cases", "Target"), [
        ("Pods stayed Pending", sum(case["real"][0] > 0 for case in cases), ""),
        ("Pods were not created", sum(case["real"][1] > 0 for case in cases), ""),
        ("We predicted preemption", sum(case["preempted"] > 0 for case in cases), ""),
        ("We gave a range, since the order matters", len(ranged), ""),
        ("`fits` was true, and a pod was Pending or missing", false_fits, _target(0, not false_fits)),
        (
            "Both counts agreed: each was our number, or in our range",
            f"{agreed} ({share:.0%})",
            _target("95%", share >= 0.95),
        ),
        ("Both were the very numbers in `summary`", f"{exact} ({exact / len(cases):.0%})", ""),
    ]


def _cost_table(result):
    base, rows = result["tasks"][DRY_RUN], []
    for name, own in result["tasks"].items():
        times, memory = (own[key] / base[key] for key in ("cpu_seconds", "mebibytes"))
        row = [name, f"{own['cpu_seconds']:.1f}", f"{times:.2f}", "", round(own["mebibytes"]), f"{memory:.2f}", ""]
        if name in QUESTIONS:
            most = QUESTIONS[name][1]
            row[3], row[6] = _target(most, times <= most), _target(MOST_MEMORY, memory <= MOST_MEMORY)
        elif name == TENTH:
            tenfold = result["tasks"]["`shrink`"]["cpu_seconds"] / own["cpu_seconds"]
            row[3] = f"Tenfold costs {tenfold:.1f} times; {_target(TENFOLD, tenfold <= TENFOLD)}"
        rows.append(row)
    return (f"At {result['nodes']:,} nodes", "CPU seconds", "Ratio", "Target", "MiB", "Ratio", "Target"), rows


def _target(value, met):
    return f"{value}: {'met' if met else '**missed**'}"
