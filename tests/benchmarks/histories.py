"""Seeded workloads of three replicas, with what each replica wants in every minute of two weeks."""

import math
import random
from dataclasses import dataclass

MIB = 1024**2
DAY = 24 * 60
WEEK = 7 * DAY
REPLICAS = 3

KINDS = {
    "steady": "Noise around one level",
    "daily": "A daily cycle, and a quiet weekend",
    "spiky": "Random bursts of cpu and of memory",
    "leaking": "Memory rises until the pod restarts",
    "growing": "Memory rises with its data, across restarts",
    "start-up": "A start takes far more than running does",
    "throttled": "The cpu limit is below what it wants",
    "oom-killed": "The memory limit is below a daily peak",
    "uneven": "One replica leads, and works several times as hard",
    "jvm": "Its heap is a share of its limit, and fills up",
}


@dataclass
class Heap:
    """A JVM takes a share of its limit for the heap, and collects garbage only as that fills up."""

    share: float  # MaxRAMPercentage
    fill: float  # how much of the heap it comes to touch
    live: float  # the bytes that it cannot collect
    beside: float  # the bytes outside the heap

    def use(self, limit):
        return self.beside + max(self.live, self.fill * self.share * limit)


@dataclass
class History:
    """Amounts are millicores and bytes. New values are rolled out as the second week begins."""

    cpu: list  # for each replica, what it wants in each minute
    memory: list
    cpu_request: int
    cpu_limit: int  # 0 for none
    memory_request: int
    memory_limit: int
    heap: Heap | None = None

    def next_memory(self, limit):
        """What the replicas want in the second week, under a new limit."""
        scale = self.heap.use(limit) / self.heap.use(self.memory_limit) if self.heap else 1
        return [scale * want for replica in self.memory for want in replica[WEEK:]]

    def starves(self, limit):
        """Whether its heap would be too small for its live objects, which ends in an OutOfMemoryError."""
        return bool(self.heap) and self.heap.share * limit < self.heap.live

    def seen_cpu(self):
        return [[min(want, self.cpu_limit or want) for want in replica[:WEEK]] for replica in self.cpu]

    def seen_memory(self):
        """A container dies as it passes its limit, so the last scrape before that shows a little less."""
        limit = self.memory_limit
        return [[want if want <= limit else 0.95 * limit for want in replica[:WEEK]] for replica in self.memory]

    def kills(self):
        """Each replica and minute of the first week in which the limit was passed."""
        return [
            (index, minute)
            for index, replica in enumerate(self.memory)
            for minute in range(WEEK)
            if replica[minute] > self.memory_limit
        ]


def generate(kind, seed):
    dice = random.Random(f"{kind} {seed}")
    cores, size = 100 * 20 ** dice.random(), 128 * MIB * 16 ** dice.random()
    started = round(dice.uniform(-2 * WEEK, WEEK - DAY))
    cpu_shape, memory_shape = _shapes(kind, dice, started)
    lead = [dice.uniform(2, 5) if kind == "uneven" and not index else 1 for index in range(REPLICAS)]
    cpu = [[cores * share * level * (0.85 + 0.3 * dice.random()) for level in cpu_shape] for share in lead]
    memory = [[size * share**0.5 * level * (0.98 + 0.04 * dice.random()) for level in memory_shape] for share in lead]
    # Today's limit is one that the workload has lived with, through its starts too.
    peak = max(max(replica[: WEEK + 5]) for replica in memory)
    limit = round(peak * (dice.uniform(0.65, 0.95) if kind == "oom-killed" else dice.uniform(1.1, 3)))
    cpu_limit = round(cores * dice.uniform(0.5, 0.9)) if kind == "throttled" else 0
    cpu_request = round(cpu_limit / 2 or cores * dice.uniform(0.3, 3))
    heap = None
    if kind == "jvm":
        heap = Heap(dice.choice((0.25, 0.5, 0.75)), dice.uniform(0.6, 1), size, size * dice.uniform(0.2, 0.3))
        limit = round(size * dice.uniform(1.5, 4) / heap.share)
        memory = [[want * heap.use(limit) / size for want in replica] for replica in memory]
    return History(cpu, memory, cpu_request, cpu_limit, round(limit * dice.choice((0.5, 1))), limit, heap)


def _shapes(kind, dice, started):
    """The levels of cpu and of memory that all replicas share, as multiples of the usual."""
    minutes = range(2 * WEEK)
    ages = [minute - WEEK if minute >= WEEK else (minute - started) % (4 * WEEK) for minute in minutes]
    cpu, memory = _drift(dice, 0.1), _drift(dice, 0.03)
    if kind == "daily":
        busy = [(1 - math.cos(2 * math.pi * m / DAY)) / 2 * (0.5 if m // DAY % 7 in (2, 3) else 1) for m in minutes]
        return _times(cpu, (0.3 + 1.7 * each for each in busy)), _times(memory, (1 + 0.4 * each for each in busy))
    if kind == "spiky":
        return _times(cpu, _bursts(dice, 6, 3)), _times(memory, _bursts(dice, 0.5, 0.3))
    if kind == "leaking":
        rate = dice.uniform(0.2, 1) / WEEK
        ages = [age % WEEK if minute < started else age for minute, age in enumerate(ages)]
        return cpu, _times(memory, (1 + rate * age for age in ages))
    if kind == "growing":
        rate = dice.uniform(0.1, 0.5) / WEEK
        return cpu, _times(memory, (1 + rate * minute for minute in minutes))
    if kind == "start-up":
        extra = dice.uniform(1.3, 2.5)
        return _times(cpu, (5 if age < 3 else 1 for age in ages)), _times(
            memory, (extra if age < 3 else 1 for age in ages)
        )
    if kind == "oom-killed":
        return cpu, _times(memory, (2 if minute % DAY in range(120, 130) else 1 for minute in minutes))
    return cpu, memory


def _drift(dice, spread):
    """No two days are quite alike."""
    return [level for _ in range(14) for level in [math.exp(dice.gauss(0, spread))] * DAY]


def _bursts(dice, each_day, mean_height):
    levels = [1.0] * (2 * WEEK)
    for _ in range(round(14 * each_day)):
        start, height = dice.randrange(2 * WEEK - 20), 1 + dice.expovariate(1 / mean_height)
        for minute in range(start, start + dice.randint(2, 20)):
            levels[minute] = height
    return levels


def _times(first, second):
    return [one * other for one, other in zip(first, second, strict=True)]
