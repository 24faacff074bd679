"""Kubernetes quantities as integers: millicores for cpu, and whole units for everything else."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache

from ..errors import InputError

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
EPHEMERAL_STORAGE = "ephemeral-storage"

Resources = dict[str, int]

_GRAMMAR = re.compile(r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE]))?", re.A)
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {letter.strip(): Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", -3)}
_LARGEST = 2**63 - 1


@lru_cache(maxsize=65536)
def parse_quantity(resource: str, text: str) -> int:
    """Round up, as the scheduler does."""
    match = _GRAMMAR.fullmatch(text.strip())
    if not match:
        raise InputError(f"{text[:60]!r} is not a quantity of {resource}; write it like 250m, 2 or 512Mi")
    number, exponent, suffix = match.groups("")
    scale = Fraction(10) ** int(exponent) if exponent else _BINARY.get(suffix) or _DECIMAL[suffix]
    amount = math.ceil(Fraction(number) * scale * (1000 if resource == CPU else 1))
    if amount < 0:
        raise InputError(f"{text!r} is a negative quantity of {resource}")
    return min(amount, _LARGEST)


def parse_resources(raw: Mapping[str, object] | None) -> Resources:
    return {name: parse_quantity(name, str(value)) for name, value in raw.items()} if raw else {}


def counts_bytes(resource: str) -> bool:
    return resource in (MEMORY, EPHEMERAL_STORAGE) or resource.startswith("hugepages-")


def format_quantity(resource: str, amount: int) -> str:
    """A short form for people, which is still a valid quantity. Bytes are rounded."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if counts_bytes(resource):
        for suffix, unit in reversed(_BINARY.items()):
            if amount >= unit:
                return f"{amount / unit:.1f}".removesuffix(".0") + suffix
    return str(amount)


def total(parts: Iterable[Mapping[str, int]]) -> Resources:
    result: Resources = {}
    for part in parts:
        for name, amount in part.items():
            result[name] = result.get(name, 0) + amount
    return result


def largest(parts: Iterable[Mapping[str, int]]) -> Resources:
    result: Resources = {}
    for part in parts:
        for name, amount in part.items():
            result[name] = max(result.get(name, 0), amount)
    return result


def percent(amount: float, whole: float) -> float:
    return 100 * amount / whole if whole else 0.0


def scaled(amount: int | str, pods: int, *, up: bool = True) -> int:
    """A number of pods that a budget or a rolling update gives as such, or as a percentage of `pods`."""
    if not (match := re.fullmatch(r"([0-9]{1,10})(%?)", str(amount))):
        raise InputError(f"{str(amount)[:60]!r} is neither a number of pods nor a percentage")
    return (int(match[1]) * pods + 99 * up) // 100 if match[2] else int(match[1])
