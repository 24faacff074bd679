"""Keeps a snapshot's real load current. Metrics lag, so a sample counts only if all of it follows a move."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ..api.client import Api
from ..api.clock import Clock
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_duration
from ..cluster.usage import METRICS_API, Sample, Usage
from ..errors import ClusterError
from ..policy.model import Policy
from .cadvisor import read_cadvisor
from .metrics import open_prometheus, read_metrics, read_query
from .prometheus import Prometheus, PrometheusOptions

# In seconds. metrics-server takes a sample every 15 to 60.
_PATIENCE = 90
_REREAD = 15
_SETTLING = 15
_LONGEST_WINDOW = 360  # that a run waits out. Most queries look back five minutes or less.

ABSENT = (
    "The policy balances by real use, but {} has no metrics API (metrics.k8s.io). "
    "The role evenkeel.k8s.metrics_server installs one."
)
_OR_PROMETHEUS = "Or give the option prometheus the url of one that scrapes the kubelets."
_NO_SERIES = (
    "Prometheus at {} cannot stand in: it has no container_cpu_usage_seconds_total and "
    "container_memory_working_set_bytes for these pods, with the labels namespace, pod and container."
)
_UNUSED = "The option prometheus is not used: no strategy of the policy has a query, or lacks the metrics API."


class Sampler:
    """Takes samples of real use during a run, from metrics.k8s.io or from Prometheus."""

    def __init__(
        self,
        api: Api,
        snapshot: Snapshot,
        policy: Policy,
        clock: Clock,
        pause: Callable[[float], None],
        access: Mapping[str, Any] | None = None,
    ) -> None:
        """`access` is the option `prometheus`."""
        self._snapshot = snapshot
        self._clock = clock
        self._pause = pause
        self._needed = {source for strategy in policy.strategies if (source := strategy.usage_source)}
        self._readers: dict[str, Callable[[], Usage | None]] = {}
        self._moved: dict[str, float] = {}
        self._last_move = 0.0  # of an earlier run
        self._read_at = self._clock.monotonic()
        self.sampled_for = 0.0  # seconds, which count toward the run's timeout
        options = PrometheusOptions.of(access or {})
        stands_in = METRICS_API in self._needed and METRICS_API not in snapshot.usage
        if METRICS_API in snapshot.usage:
            self._readers[METRICS_API] = partial(read_metrics, api, pods=METRICS_API in self._needed)
        elif stands_in and options.url:
            self._readers[METRICS_API] = partial(read_cadvisor, store := Prometheus(options), snapshot)
            snapshot.usage[METRICS_API] = read_cadvisor(store, snapshot)
            if not snapshot.usage[METRICS_API].pods:
                raise ClusterError(f"{ABSENT.format(api.server)} {_NO_SERIES.format(store.url)}")
        elif stands_in:
            raise ClusterError(" ".join([ABSENT.format(api.server), _OR_PROMETHEUS, *snapshot.warnings]))
        if policy.prometheus and (queries := self._needed - {METRICS_API}):
            prometheus = open_prometheus(api, policy.prometheus, options)
            for query in queries:
                self._readers[query] = partial(read_query, prometheus, query, snapshot)
                snapshot.usage[query] = read_query(prometheus, query, snapshot)
        elif access and not stands_in:
            snapshot.warnings.append(_UNUSED)

    def await_samples_after(self, last_move: float, timeout: float) -> None:
        """An earlier run's moves may not show yet. A node that gets no sample from after them in time is left out."""
        usages = [self._snapshot.usage[source] for source in self._needed]

        def waits() -> list[float]:
            """For each sample that is worth waiting for, the seconds until its window can lie after the move."""
            now = self._clock.now()
            samples = (sample for usage in usages for sample in usage.nodes.values() if sample.start <= last_move)
            # A sample that is long overdue will not be followed by another soon.
            left = (last_move + sample.window - now for sample in samples if now - sample.time < 2 * _PATIENCE)
            return [seconds for seconds in left if -2 * _PATIENCE < seconds <= min(_LONGEST_WINDOW, timeout)]

        deadline = self._clock.monotonic() + min(max([0, *waits()]) + _PATIENCE, timeout)
        while (left := waits()) and self._clock.monotonic() < deadline:
            self._pause(max(1, min(left)))
            self._read()
        self._last_move = last_move
        for usage in usages:
            usage.earlier.clear()
            usage.live = True
            for name in [name for name, sample in usage.nodes.items() if sample.start <= last_move]:
                usage.set_aside[name] = _predates_move(usage.nodes.pop(name))

    def sample_while(self, wanted: Callable[[], bool], timeout: float) -> None:
        """Take further samples for as long as they are wanted and keep coming."""
        deadline, progress, pause = self._clock.monotonic() + timeout, self._clock.monotonic(), 0.25
        while wanted() and self._clock.monotonic() < min(deadline, progress + _PATIENCE):
            self._pause(pause)
            self.sampled_for += pause
            if self._read():
                progress = self._clock.monotonic()
            else:
                pause = min(2 * pause, 5)

    def moved(self, *nodes: str | None) -> None:
        self._moved.update({node: self._clock.now() + _SETTLING for node in nodes if node})

    def refresh(self, moving: Iterable[str]) -> None:
        """If that fails, the booked load stands until its samples are too old to use. So does that of `moving`."""
        if self._clock.monotonic() - self._read_at >= _REREAD:
            self.moved(*moving)
            with suppress(ClusterError):
                self._read()

    def _read(self) -> bool:
        """Whether any sample was new."""
        self._read_at, self._snapshot.now, news = self._clock.monotonic(), self._clock.now(), False
        for source, read in self._readers.items():
            known, fresh = self._snapshot.usage[source], read() or Usage()
            known.pods.update(fresh.pods)
            for name, sample in fresh.nodes.items():
                earlier = known.nodes.get(name)
                moved = max(self._moved.get(name, 0), self._last_move if source in self._needed else 0)
                if sample.start > moved and sample.time > (earlier.time if earlier else 0):
                    if earlier:
                        known.earlier.setdefault(name, []).append(earlier)
                    known.nodes[name], news = sample, True
                    self._snapshot.nodes.touch(name)
        return news


def _predates_move(sample: Sample) -> str:
    covered = f"cover {format_duration(sample.window)}, and " if sample.window >= 1 else ""
    return f"its metrics {covered}reach back to before the last move"
