"""The small languages inside policies and objects: quantities, selectors and durations."""

import pytest

from plugins.module_utils._engine.cluster.quantity import parse_quantity
from plugins.module_utils._engine.cluster.selectors import parse_selector
from plugins.module_utils._engine.cluster.times import parse_duration
from tests.unit.policies import refusal


@pytest.mark.parametrize(
    ("text", "millicores"),
    [
        ("250m", 250),
        ("2", 2000),
        ("+.5", 500),
        ("1.", 1000),
        ("0.1", 100),
        ("1n", 1),
        ("1500u", 2),
        ("1e-3", 1),
        ("-0", 0),
    ],
)
def test_cpu_is_rounded_up_to_millicores(text, millicores):
    assert parse_quantity("cpu", text) == millicores


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("1Ki", 1024),
        ("1.5Gi", 3 << 29),
        ("1k", 1000),
        ("129M", 129 * 10**6),
        ("12E2", 1200),
        ("1E", 10**18),
        ("100m", 1),
        ("9Ei", 2**63 - 1),
    ],
)
def test_memory_is_rounded_up_to_bytes(text, amount):
    assert parse_quantity("memory", text) == amount


@pytest.mark.parametrize(
    "text",
    ["", "Mi", "1K", "1mi", "1GB", "1 Gi", "1,5", "1.2.3", "1e", "1e3Mi", "0x10", "1_000", "\u0663", "-1", "nan"],
)
def test_what_is_no_quantity(text):
    assert "quantity of memory" in refusal(text, lambda text: parse_quantity("memory", text))


NODES = {"web": {"role": "web", "cores": "8"}, "blank": {"role": "", "example.com/spot": "x"}, "bare": {}}


@pytest.mark.parametrize(
    ("text", "matched"),
    [
        ("", "web blank bare"),
        ("role", "web blank"),
        ("! role", "bare"),
        ("role=web", "web"),
        (" role == web ", "web"),
        ("role=", "blank"),
        ("role!=", "web bare"),
        ("role!=web", "blank bare"),
        ("role in (db, web)", "web"),
        ("role in (web,)", "web blank"),
        ("role notin(web)", "blank bare"),
        ("role,!example.com/spot", "web"),
        ("role=,example.com/spot", "blank"),
        ("cores>7,cores<9", "web"),
        ("cores>8", ""),
    ],
)
def test_selectors(text, matched):
    selector = parse_selector(text)
    assert [name for name, labels in NODES.items() if selector.matches(labels)] == matched.split()
    assert parse_selector(str(selector)) == selector


@pytest.mark.parametrize(
    "text",
    ["=a", "a,", ",a", "a b", "a=b=c", "a in b", "a in (b", "!a=b", "a>b", "a: b", "a/b/c", "a=-b", "a=" + "b" * 64],
)
def test_what_is_no_selector(text):
    assert "is not a label selector" in refusal(text, parse_selector)


@pytest.mark.parametrize(("text", "seconds"), [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("500ms", 0.5)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "1d", "m", "-5m", "5 m", "1h30"])
def test_what_is_no_duration(text):
    assert "is not a duration" in refusal(text, parse_duration)
