"""What each workload's containers used over time, from cAdvisor's metrics in Prometheus."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..cluster.quantity import CPU, MEMORY
from ..errors import InputError
from ..sources.prometheus import Prometheus
from ..sources.promql import quote
from .container_size import Demand
from .subjects import Subject

_Answer = dict[tuple[str, str], float]

_STEP = 300
# Workloads in one query, which keeps it below Prometheus' limit on samples.
_BATCH = 25
_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(r"([0-9]{1,5})([mhdw])")

# The API server ends a generated name with five of these, after cutting the rest to 58 characters.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]{5}"
_LONGEST_STEM = 58
# What a controller puts between the workload's name and that ending, and how long it may be.
_MIDDLES = {
    **dict.fromkeys(("Deployment", "Rollout"), ("[4-9bcdf]{6,10}-", 11)),
    "CronJob": ("[0-9]{8,10}-(?:[0-9]+-)?", 0),
    "Job": ("(?:[0-9]+-)?", 0),
    **dict.fromkeys(("DaemonSet", "ReplicaSet", "ReplicationController", "CloneSet"), ("", 0)),
}


def parse_window(text: str) -> int:
    """In seconds."""
    seconds = sum(int(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if _PART.sub("", text) or not _STEP <= seconds <= 10 * 366 * _UNITS["d"]:
        raise InputError(f"prometheus.window: {text[:60]!r} is not from 5m to ten years; write it like 36h, 7d or 2w.")
    return seconds


def read_history(prometheus: Prometheus, subjects: Sequence[Subject], window: int, percentile: float) -> None:
    """Give each subject its history, with cpu at that percentile."""
    by_namespace: defaultdict[str, list[Subject]] = defaultdict(list)
    for subject in subjects:
        by_namespace[subject.ref.namespace].append(subject)
    for group in by_namespace.values():
        for start in range(0, len(group), _BATCH):
            _read_batch(prometheus, group[start : start + _BATCH], window, percentile)


class _Queries:
    """The questions about several workloads of one namespace. Each answer is by workload's number and container."""

    def __init__(self, prometheus: Prometheus, batch: Sequence[Subject], window: int) -> None:
        self.now = 0.0  # by Prometheus, once it has answered
        self._prometheus = prometheus
        self._window = window
        self._namespace = batch[0].ref.namespace
        self._patterns = ["|".join(pod_patterns(subject)) for subject in batch]
        self._memory = self._series("container_memory_working_set_bytes")
        self._cores = f"rate({self._series('container_cpu_usage_seconds_total')}[{_STEP}s])"

    def peak_memory(self) -> _Answer:
        return self._ask(self._merged(f"max_over_time({self._memory}[{self._window}s])"))

    def cores(self, merge: str, percentile: float) -> _Answer:
        """Replicas are merged before the percentile is taken, so that a short-lived pod weighs only its own time."""
        return self._ask(f"quantile_over_time({percentile / 100:g},{self._steps(self._cores, self._window, merge)})")

    def span(self) -> _Answer:
        """In seconds, for which there is both cpu and memory. No running container uses no memory at all."""
        measured = (self._cores, f"{self._memory} > 0")
        cpu, memory = (f"count_over_time({self._steps(each, self._window)})" for each in measured)
        return self._ask(f"{_STEP} * {_lesser(cpu, memory)}")

    def runs(self) -> _Answer:
        """The pods from before the last day. A younger one may have yet to reach its peak."""
        if (earlier := self._window - _UNITS["d"]) <= 0:
            return {}
        peaks = f"max by (pod,container) (max_over_time({self._memory}[{earlier}s] offset 1d)) > 0"
        return self._ask(self._merged(peaks, "count"))

    def growth(self) -> _Answer:
        """In bytes a second: the lesser slope of the window's halves, so that a step or a daily cycle is no growth."""
        half = self._steps(self._memory, self._window // 2)
        return self._ask(_lesser(f"deriv({half})", f"deriv({half} offset {self._window // 2}s)"))

    def killed_at(self) -> _Answer:
        """From kube-state-metrics, which remembers a kill after its pod has gone."""
        limits = self._series("kube_pod_container_resource_limits", ',resource="memory"')
        kills = self._series("kube_pod_container_status_last_terminated_reason", ',reason="OOMKilled"')
        of_killed = f"{limits} and on (pod,container) ({kills} == 1)"
        return self._ask(f"max_over_time({self._steps(of_killed, self._window)})")

    def throttled(self, pods: Sequence[str]) -> _Answer:
        """Of the given pods alone, since an earlier one may have had another limit."""
        only = f",pod=~{quote('|'.join(map(_literal, pods)))}"
        held, periods = (
            f"increase({self._series(f'container_cpu_cfs_{name}_total', only)}[{_UNITS['d']}s])"
            for name in ("throttled_periods", "periods")
        )
        return self._ask(self._merged(f"{held} / {periods}")) if pods else {}

    def _series(self, metric: str, more: str = "") -> str:
        pods = quote("|".join(self._patterns))
        return f'{metric}{{namespace={quote(self._namespace)},pod=~{pods},container!=""{more}}}'

    def _merged(self, series: str, merge: str = "max") -> str:
        for number, pattern in enumerate(self._patterns):
            series = f'label_replace({series},"evenkeel","{number}","pod",{quote(pattern)})'
        return f"{merge} by (evenkeel,container) ({series})"

    def _steps(self, series: str, seconds: int, merge: str = "max") -> str:
        return f"({self._merged(series, merge)})[{seconds}s:{_STEP}s]"

    def _ask(self, promql: str) -> _Answer:
        samples = self._prometheus.query(promql)
        self.now = samples[0].time if samples else self.now
        return {(s.labels.get("evenkeel", ""), s.labels.get("container", "")): s.value for s in samples}


def _read_batch(prometheus: Prometheus, batch: Sequence[Subject], window: int, percentile: float) -> None:
    queries = _Queries(prometheus, batch, window)
    if not (peaks := queries.peak_memory()):
        return
    busiest, average, spans = queries.cores("max", percentile), queries.cores("avg", percentile), queries.span()
    growth, killed_at = queries.growth(), queries.killed_at()
    runs = queries.runs() if any(subject.spec.runs_once for subject in batch) else {}
    throttled = queries.throttled([name for subject in batch for name in _long_limited(subject, queries.now)])
    for number, subject in enumerate(batch):
        for container in subject.containers:
            key = (str(number), container.name)
            if peaks.get(key) == 0:
                subject.mismeasured.add(container.name)
            elif key in peaks and key in busiest:
                subject.history[container.name] = Demand(
                    use={CPU: _millicores(busiest[key]), MEMORY: math.ceil(peaks[key])},
                    span=spans.get(key, 0),
                    until=queries.now,
                    average_cpu=_millicores(average.get(key, 0)),
                    throttled=throttled.get(key, 0),
                    growth=max(round(growth.get(key, 0) * _UNITS["w"]), 0),
                    killed_at=round(killed_at.get(key, 0)),
                    runs=round(runs.get(key, 0)) if subject.spec.runs_once else 0,
                    percentile=percentile,
                )


def _long_limited(subject: Subject, now: float) -> list[str]:
    """Its pods with a cpu limit that are a day old. A younger one's share would mostly show its start."""
    if not any(CPU in container.limits for container in subject.spec.containers):
        return []
    return [pod.name for pod in subject.alike if now - (pod.created or now) >= _UNITS["d"]]


def _lesser(first: str, second: str) -> str:
    """Only for the series that both have."""
    return f"({first} <= {second} or {second} < {first})"


def _millicores(cores: float) -> int:
    return math.ceil(round(1000 * cores, 3))


def pod_patterns(subject: Subject) -> Iterator[str]:
    """The names that the workload's pods have, and those that its earlier ones had."""
    name, kind = subject.ref.name, subject.ref.kind.partition(".")[0]
    generated = None
    if kind == "StatefulSet":
        generated = f"{_literal(name)}-[0-9]+"
    elif kind in _MIDDLES and len(name) < _LONGEST_STEM:  # A name that was cut may be another workload's too.
        middle, length = _MIDDLES[kind]
        room = _LONGEST_STEM - len(name) - 1
        generated = (
            f"{_literal(name)}-{middle if length <= room else f'[-4-9bcdf]{{{max(room - 4, 0)},{room}}}'}{_RANDOM}"
        )
    if generated:
        yield generated
    known = re.compile(generated).fullmatch if generated else None
    pods = dict.fromkeys(pod.name for pod in (subject.newest, *subject.workload.pods))
    yield from (_literal(pod) for pod in pods if not (known and known(pod)))


def _literal(text: str) -> str:
    """For both Python's and RE2's syntax."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
