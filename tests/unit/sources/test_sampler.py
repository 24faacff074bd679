"""Which samples of real use count after a move."""

import pytest

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.cluster.usage import METRICS_API
from plugins.module_utils._engine.sources.dumps import read_snapshot
from plugins.module_utils._engine.sources.metrics import read_metrics
from plugins.module_utils._engine.sources.sampler import Sampler
from tests.builder import Cluster, timestamp
from tests.unit.loopback import SkippingClock, home, serve  # noqa: F401
from tests.unit.policies import BY_QUERY, THRESHOLDS, read, v1alpha2

# ruff: noqa: F811 - fixtures are used by name.

START = 1_700_000_000
RATE = "sum by (instance) (rate(cpu[2m])) / cores"


class StillClock(SkippingClock):
    def now(self):
        return START + sum(self.slept)


class Store:
    """A metrics API and a Prometheus in one. Its newest data is `lag` seconds old."""

    def __init__(self, serve, snapshot):
        self.clock, self.snapshot, self.url = StillClock(), snapshot, serve(self._answer).url
        self.lag, self.window, self.instance, self.series = 0, "60s", "a", [({}, 0.5)]

    def sampler(self, source, access=None, **provided):
        api = connect({"host": self.url})
        if source == METRICS_API:
            self.snapshot.usage[source] = read_metrics(api)
            policy = v1alpha2(LowNodeUtilization=THRESHOLDS | {"metricsUtilization": {"source": "KubernetesMetrics"}})
        else:
            provider = {"metricsProviders": [{"source": "Prometheus", "prometheus": {"url": self.url} | provided}]}
            metrics = {"metricsUtilization": {"source": "Prometheus", "prometheus": {"query": source}}}
            policy = v1alpha2(provider, LowNodeUtilization=BY_QUERY | metrics)
        return Sampler(api, self.snapshot, read(policy), self.clock, self.clock.sleep, access)

    def _answer(self, handler):
        now, query = self.clock.now(), handler.seen.query.get("query")
        if not query:
            node = {"metadata": {"name": "a"}, "timestamp": timestamp(now - self.lag), "window": self.window}
            items = [node | {"usage": {"cpu": "1"}}] if handler.seen.path.endswith("nodes") else []
            return handler.reply(200, {"kind": "NodeMetricsList", "metadata": {}, "items": items})
        series = [({"instance": self.instance}, now - self.lag)] if "timestamp(" in query else self.series
        result = [{"metric": {"instance": "a"} | labels, "value": [now, str(value)]} for labels, value in series]
        return handler.reply(200, {"status": "success", "data": {"resultType": "vector", "result": result}})


@pytest.fixture
def store(serve, tmp_path):
    c = Cluster(now=START)
    c.nodes("a", "b")
    c.deployment("web", on={"a": 2})
    c.dump(tmp_path / "cluster.json")
    return Store(serve, read_snapshot(str(tmp_path / "cluster.json")))


@pytest.mark.parametrize(
    ("source", "instance", "window"),
    [(METRICS_API, "a", 60), ("load", "a", 0), ("1 - idle", "a", 0), (RATE, "a", 120), (RATE, "10.0.0.1:9100", 120)],
)
def test_a_run_waits_until_a_samples_whole_window_lies_after_the_last_move(store, source, instance, window):
    store.lag, store.instance = 10, instance

    store.sampler(source).await_samples_after(START - 1, timeout=1800)

    assert store.clock.now() == START + window + store.lag
    assert store.snapshot.usage[source].of_node("a", store.clock.now())


@pytest.mark.parametrize("source", [METRICS_API, RATE])
def test_a_run_does_not_wait_for_a_move_that_lies_before_the_window(store, source):
    store.sampler(source).await_samples_after(START - 121, timeout=1800)

    assert not store.clock.slept
    assert store.snapshot.usage[source].of_node("a", START)


@pytest.mark.parametrize(("query", "timeout", "covered"), [("avg_over_time(load[1h])", 1800, "60m"), (RATE, 60, "2m")])
def test_a_window_that_is_too_long_to_wait_out_leaves_the_node_out_for_the_whole_run(store, query, timeout, covered):
    sampler = store.sampler(query)

    sampler.await_samples_after(START - 1, timeout)
    waited = sum(store.clock.slept)
    store.clock.sleep(20)
    sampler.refresh(())

    usage = store.snapshot.usage[query]
    assert (waited, usage.of_node("a", store.clock.now())) == (0, None)
    assert usage.gap("a", START) == f"its metrics cover {covered}, and reach back to before the last move"


def test_metrics_that_stop_coming_are_not_waited_for_for_ever(store):
    store.lag = 170

    store.sampler(METRICS_API).await_samples_after(START - 1, timeout=1800)

    assert sum(store.clock.slept) == 59 + 90
    assert not store.snapshot.usage[METRICS_API].nodes


@pytest.mark.parametrize(("source", "window"), [(METRICS_API, 60), (RATE, 120)])
def test_within_a_run_the_booked_load_stands_until_a_whole_window_has_passed(store, source, window):
    sampler = store.sampler(source)
    usage = store.snapshot.usage[source]
    measured = usage.nodes["a"].use["cpu"]
    usage.shift("a", {"cpu": 400}, -1)
    sampler.moved("a")

    seen = []
    for seconds in (window, 20):
        store.clock.sleep(seconds)
        sampler.refresh(())
        seen.append(usage.nodes["a"].use["cpu"])

    assert seen == [measured - 400, measured]


def test_the_option_prometheus_wins_over_the_policy(store, serve):
    secret = {"secretReference": {"namespace": "a", "name": "absent"}}
    unused = serve()

    store.sampler("load", {"url": store.url, "token": "own"}, url=unused.url, authToken=secret)

    assert store.snapshot.usage["load"].of_node("a", START)
    assert not unused.requests


def test_the_option_prometheus_without_a_query_gives_a_warning(store):
    store.sampler(METRICS_API, {"labels": {"cluster": "a"}})

    assert "prometheus is not used" in store.snapshot.warnings[-1]


@pytest.mark.parametrize(("other", "used"), [(0.52, True), (0.9, False)])
def test_several_values_for_one_node_count_only_if_they_agree(store, other, used):
    store.series = [({"cluster": "x"}, 0.5), ({"cluster": "y"}, other)]

    store.sampler("load")

    usage = store.snapshot.usage["load"]
    assert bool(usage.of_node("a", START)) == used
    assert used or "choose by cluster in prometheus.labels" in usage.gap("a", START)
