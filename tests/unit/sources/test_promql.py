import pytest

from plugins.module_utils._engine.sources.promql import find_selectors, narrow, quote


@pytest.mark.parametrize(
    "narrowed",
    [
        "load{§}",
        'load{§mode!="idle"} / 1e-3 + Inf',
        '{§__name__=~"a|b"}',
        "sum by (instance, mode) (rate(cpu{§}[5m])) / on (instance) group_left (node) cores{§}",
        "sum(rate(cpu{§}[5m] offset 1h)) WITHOUT (cpu) > bool ignoring (a) group_right limit{§}",
        'label_replace(a{§}, "instance", "$1", "node", "(b{.*)") or b{§} unless -c{§} and d:e:f{§}',
        """a{§b="}",c='\\'{',d=`"\\`} # e{f}\n+ g{§}""",
        "max_over_time((a{§} atan2 b{§})[1h:5m] @ end()) * time() - vector(1)",
        "topk(3, a{§} @ 1700000000 offset -5m) default b{§}",
        'a{§b="or " or §c="d"} keep_metric_names or e{§}',
    ],
)
def test_every_selector_is_narrowed_and_nothing_else(narrowed):
    query = narrowed.replace("{§}", "").replace("§", "")
    assert narrow(query, {"cluster": "x"}) == narrowed.replace("§", 'cluster="x",')
    assert narrow(query, {}) == query


def test_a_labels_value_stays_text():
    assert narrow("a", {"b": '"} or c{d="\\1\n'}) == r'a{b="\"} or c{d=\"\\1\n",}'
    assert quote("é") == '"é"'


@pytest.mark.parametrize(
    ("query", "windows"),
    [
        ("load", {"load": 0}),
        ('1 - avg(rate(cpu {mode="idle"} [1m30s])) / cores', {'cpu{mode="idle"}': 90, "cores": 0}),
        ("a + avg_over_time(sum by (x) (rate(b[1m]) / c)[10m:30s] offset 1m)", {"a": 0, "b": 720, "c": 660}),
        ("avg_over_time(sum(a) by (x) [2m:])", {"a": 120}),
        ("a offset 5m - rate(b[500ms]) - rate(c[90])", {"a": 300, "b": 0.5, "c": 90}),
        (
            "instance:node_cpu:rate5m + node:k3:avg1m + node_load5m",
            {"instance:node_cpu:rate5m": 300, "node:k3:avg1m": 60, "node_load5m": 0},
        ),
    ],
)
def test_how_far_back_each_selector_looks(query, windows):
    assert {str(selector): selector.window for selector in find_selectors(query)} == windows


@pytest.mark.parametrize("query", [")a(", 'a{b="', "a[5m", "sum by (a"])
def test_a_broken_query_is_left_for_the_server_to_refuse(query):
    assert narrow(query, {"c": "x"}).replace('{c="x",}', "") == query
