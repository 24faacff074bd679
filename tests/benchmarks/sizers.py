"""What each tool would suggest from the first week of a history, as a Size of cpu and one of memory.

Ours are the product's rules, fed with what our queries compute. The others are models of each tool's defaults.
"""

import math
from statistics import fmean, linear_regression

from plugins.module_utils._engine.sizing.container_size import Demand, Size, size_cpu, size_memory
from plugins.module_utils._engine.sizing.runtimes import Runtime
from plugins.module_utils._engine.sizing.tuning import Tuning

from .histories import DAY, MIB, WEEK


def evenkeel(history):
    cpu, memory = history.seen_cpu(), history.seen_memory()
    steps = range(0, WEEK, 5)
    rates = [max(fmean(replica[step : step + 5]) for replica in cpu) for step in steps]
    sizes = [max(replica[step] for replica in memory) for step in steps]
    half = len(sizes) // 2
    slope = min(linear_regression(steps[:half], part).slope for part in (sizes[:half], sizes[half:]))
    demand = Demand(
        use={"cpu": math.ceil(_quantile(rates, 0.95)), "memory": math.ceil(max(map(max, memory)))},
        span=60 * WEEK,
        growth=max(round(slope * WEEK), 0),
        killed_at=history.memory_limit if history.kills() else 0,
    )
    today = Size(history.memory_request, history.memory_limit)
    return (
        size_cpu(Size(history.cpu_request, history.cpu_limit), demand, Tuning(), guaranteed=False),
        size_memory(today, demand, Runtime(), Tuning(), guaranteed=False),
    )


def krr(history):
    """Its `simple` strategy, which drops the cpu limit and by default does not look at OOM kills."""
    cpu = max(10, *(_quantile(replica, 0.95) for replica in history.seen_cpu()))
    memory = max(100 * MIB, 1.15 * max(map(max, history.seen_memory())))
    return Size(cpu, 0), Size(memory, memory)


def vpa(history):
    """The recommender's target. Its admission controller keeps each limit's ratio to the request."""
    rates = [(rate, minute) for replica in history.seen_cpu() for minute, rate in enumerate(replica)]
    peaks = {
        (index, day): max(replica[day * DAY : (day + 1) * DAY])
        for index, replica in enumerate(history.seen_memory())
        for day in range(7)
    }
    for index, day in {(index, minute // DAY) for index, minute in history.kills()}:
        had = max(peaks[index, day], history.memory_request)
        peaks[index, day] = max(1.2 * had, had + 100 * MIB)
    cpu = max(25, 1.15 * _decayed_p90(rates, 10))
    memory = max(250 * MIB, 1.15 * _decayed_p90([(peak, day * DAY) for (_, day), peak in peaks.items()], 1e7))
    return (
        Size(cpu, cpu * history.cpu_limit / history.cpu_request),
        Size(memory, memory * history.memory_limit / history.memory_request),
    )


def _quantile(values, share):
    ordered, place = sorted(values), share * (len(values) - 1)
    low = int(place)
    return ordered[low] + (place - low) * (ordered[low + 1] - ordered[low])


def _decayed_p90(samples, first_bucket):
    """A sample's weight halves each day. The answer is the end of its bucket, and each bucket is 5% wider."""
    weighted = sorted((value, 2 ** (minute / DAY)) for value, minute in samples)
    left = 0.9 * sum(weight for _, weight in weighted)
    value = next(value for value, weight in weighted if (left := left - weight) <= 0)
    bucket = math.floor(math.log(1 + 0.05 * value / first_bucket, 1.05))
    return first_bucket * (1.05 ** (bucket + 1) - 1) / 0.05


SIZERS = {"evenkeel": evenkeel, "KRR": krr, "VPA": vpa}
