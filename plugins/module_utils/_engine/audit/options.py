"""The options of k8s_qos_audit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..cluster.scope import Scope
from ..errors import InputError
from ..results.tables import read_max_rows
from ..sizing.history import parse_window
from ..sizing.tuning import Tuning, read_tuning
from ..sources.prometheus import Prometheus, PrometheusOptions
from .checks import ALL, CHECKS, ON_REQUEST, why_unknown
from .findings import Severity


@dataclass(frozen=True, slots=True)
class AuditOptions:
    """What to check, where the history comes from, and how much to return."""

    checks: list[str]
    checks_are_named: bool  # the operator asked for them, and so wants even their commonest findings
    scope: Scope
    window: int  # the seconds of history to ask Prometheus for
    prometheus: Prometheus | None
    tuning: Tuning
    fail_on: Severity | None
    max_rows: int

    @classmethod
    def read(cls, params: Mapping[str, Any]) -> AuditOptions:
        prometheus = params.get("prometheus")
        return cls(
            checks=_choose_checks(params.get("checks")),
            checks_are_named=bool(params.get("checks")),
            scope=Scope.from_options(params),
            window=0 if prometheus is None else parse_window(prometheus["window"]),
            prometheus=None if prometheus is None else Prometheus(PrometheusOptions.of(prometheus)),
            tuning=read_tuning(params.get("sizing")),
            fail_on=Severity[params["fail_on"]] if params.get("fail_on") else None,
            max_rows=read_max_rows(params),
        )


def _choose_checks(names: Sequence[str] | None) -> list[str]:
    if names is None:
        return [name for name in CHECKS if name not in ON_REQUEST]
    if not names:
        raise InputError("checks is empty, so nothing would be checked. Leave it out for the usual checks.")
    for name in names:
        if unknown := why_unknown(name):
            raise InputError(f"checks: {unknown} The checks are {', '.join(CHECKS)}.")
    return [name for name in CHECKS if name in names or ALL in names]
