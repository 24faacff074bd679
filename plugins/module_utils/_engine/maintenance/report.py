"""What a pass tells its operator."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator

from .forecast import Cause, Forecast

_NAMED = 5  # details for each cause


def refusal_of(found: Forecast, allowed: Collection[str]) -> str:
    """For a batch that a real pass has come to."""
    first = f"{', '.join(found.nodes)} cannot be patched, and this batch was not drained."
    return "\n".join([first, *_cause_lines(found.causes), *_consent_lines(found.consent, allowed)])


def _cause_lines(causes: Iterable[Cause]) -> Iterator[str]:
    details: dict[tuple[str, str], dict[str, None]] = {}
    for label, cure, detail in causes:
        details.setdefault((label, cure), {})[detail] = None
    for (label, cure), alike in details.items():
        yield f"{label}: {cure}"
        yield from (f"  - {detail}" for detail in list(alike)[:_NAMED])
        if len(alike) > _NAMED:
            yield f"  - and {len(alike) - _NAMED} more"


def _consent_lines(lacking: Collection[str], allowed: Collection[str]) -> Iterator[str]:
    if lacking:
        yield "To allow just that downtime, set in maintenance_drain:"
        yield f"  allow_downtime_for: {json.dumps(sorted({*lacking, *allowed}))}"
