"""How near the Date headers, with their whole seconds, bring us to the server's time."""

import random
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from plugins.module_utils._engine.api import clock as module
from plugins.module_utils._engine.api.clock import Clock


@pytest.fixture
def world(monkeypatch):
    """`now` is the true time, and `error` that of the machine's clock."""
    world = SimpleNamespace(now=1_900_000_000.25, error=0)
    machine = SimpleNamespace(time=lambda: world.now + world.error, monotonic=lambda: world.now - 1_899_000_000)
    monkeypatch.setattr(module, "time", machine)
    return world


def ask(world, clock, there, back):
    asked_at = module.time.monotonic()
    date = formatdate(world.now + there, usegmt=True)
    world.now += there + back
    clock.server_time.correct(date, asked_at)


@pytest.mark.parametrize("error", [240, -240, 86_400])
def test_a_wrong_clock_never_makes_a_pod_older_and_soon_tells_the_true_time(world, error):
    world.error, clock, chance = error, Clock(), random.Random(1)
    for _ in range(100):
        ask(world, clock, chance.choice([0.01, 20]), chance.choice([0.01, 0.01, 5]))
        assert clock.now() <= world.now
        world.now += chance.random()

    assert clock.now() == pytest.approx(world.now, abs=0.1)


def test_a_right_clock_keeps_its_fractions_also_when_somebody_sets_it_or_a_date_is_garbled(world):
    clock = Clock()
    ask(world, clock, 0.3, 0.3)
    world.error = 3600
    for date in ("", "soon", "Mon, 99 Jan 99999999999999999999 00:00:00 GMT"):
        clock.server_time.correct(date, module.time.monotonic())

    assert clock.now() == pytest.approx(world.now, abs=0.001)
