"""The option `sizing`, which tunes the rules for requests and limits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..cluster.quantity import CPU, MEMORY, parse_quantity
from ..errors import InputError

_RANGES = {"cpu_percentile": (50, 100), "cpu_headroom": (0, 300), "memory_headroom": (0, 300)}
# A floor outside these has most likely lost its unit, as 100 for 100m or for 100Mi.
_FLOORS = {"min_cpu": (CPU, "1m", "4"), "min_memory": (MEMORY, "8Mi", "16Gi")}


@dataclass(frozen=True, slots=True)
class Tuning:
    """How generous a suggestion is, and what it may do to limits."""

    cpu_percentile: float = 95
    cpu_headroom: int = 0  # percent, on top of that percentile
    memory_headroom: int = 15  # percent, on top of the peak
    min_cpu: int = 10
    min_memory: int = 16 * 1024**2
    limits: Literal["keep", "raise", "set"] = "raise"


def read_tuning(option: Mapping[str, Any] | None) -> Tuning:
    given = {name: value for name, value in (option or {}).items() if value is not None}
    for name, (least, most) in _RANGES.items():
        if not least <= given.get(name, least) <= most:
            raise InputError(f"sizing.{name} must be a percentage from {least} to {most}, not {str(given[name])[:40]}.")
    given |= {name: _read_floor(name, str(given[name])) for name in _FLOORS if name in given}
    return Tuning(**given)


def _read_floor(name: str, text: str) -> int:
    resource, least, most = _FLOORS[name]
    try:
        amount = parse_quantity(resource, text)
    except InputError as error:
        raise InputError(f"sizing.{name}: {error}.") from None
    if not parse_quantity(resource, least) <= amount <= parse_quantity(resource, most):
        raise InputError(f"sizing.{name} must be from {least} to {most}, not {text.strip()}. Is its unit right?")
    return amount
