"""Suggest from one week of each history, and judge the suggestion by the next. See docs/rightsize.md."""

from statistics import fmean

from . import store
from .histories import KINDS, WEEK, generate
from .sizers import SIZERS

SEEDS = 30
MEASURES = {
    "cpu_waste": "Cpu waste",
    "cpu_shortfall": "Cpu shortfall",
    "throttled": "Throttled",
    "memory_waste": "Memory waste",
    "memory_shortfall": "Memory shortfall",
    "killed": "Killed",
}


def judge(history, cpu, memory):
    """Each measure of the second week, as a share of one."""
    cores, sizes = [want for replica in history.cpu for want in replica[WEEK:]], history.next_memory(memory.limit)
    return {
        "cpu_waste": _waste(cores, cpu.request),
        "cpu_shortfall": _above(cores, cpu.request),
        "throttled": _above(cores, cpu.limit) if cpu.limit else 0,
        "memory_waste": _waste(sizes, memory.request),
        "memory_shortfall": _above(sizes, memory.request),
        "killed": 0 < memory.limit < max(sizes) or history.starves(memory.limit),
    }


def run():
    for kind in KINDS:
        verdicts = {tool: [] for tool in SIZERS}
        for seed in range(SEEDS):
            history = generate(kind, seed)
            for tool, sizer in SIZERS.items():
                verdicts[tool].append(judge(history, *sizer(history)))
        means = {tool: {key: fmean(each[key] for each in rows) for key in MEASURES} for tool, rows in verdicts.items()}
        store.save("sizing", kind, means)


def rows():
    found = store.load("sizing")
    return [
        (f"`{kind}`: {about}", *(" / ".join(_percent(found[kind][tool][key]) for tool in SIZERS) for key in MEASURES))
        for kind, about in KINDS.items()
        if kind in found
    ]


def _waste(wants, request):
    return sum(request - want for want in wants if want < request) / (request * len(wants))


def _above(wants, level):
    return sum(want - level for want in wants if want > level) / sum(wants)


def _percent(share):
    return f"{100 * share:.{1 if 0.0005 <= share < 0.0095 else 0}f}"
