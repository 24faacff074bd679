"""The operator's bounds on one run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ..cluster.pod import Pod, Ref
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..errors import InputError
from ..policy.model import Amount
from ..rules.wishes import allows_downtime, wishes_of
from .approval import Approval, read_approval

DEFAULT_MAX_EVICTIONS = 100


@dataclass(frozen=True, slots=True)
class Guards:
    """The module's options that bound a run, checked and typed."""

    scope: Scope = field(default_factory=Scope)
    pool_label: str | None = None
    max_evictions: Amount | None = None
    max_in_flight: Amount = field(default=Amount(10))
    ready_timeout: float = 300
    timeout: float = 1800
    finish_by: float | None = None  # the time of day by which the run has ended
    min_ready_seconds: float | None = None  # None for the default, which depends on the pod
    surge: bool = False
    allow_downtime: bool = False
    allow_downtime_for: frozenset[str] = frozenset()  # each a NAMESPACE, or NAMESPACE/Kind/name
    steer: bool = True
    require_destination: bool = True
    draining: frozenset[str] = frozenset()  # the nodes that this very run has cordoned in order to empty them
    own_pod: str | None = None  # the uid of the pod in which the run itself takes place
    waits: bool = False  # a real drain waits for what will pass, where its check takes that as done
    make_room: bool = False
    approval: Approval | None = None  # None where no approval is needed

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Guards:
        for name in ("ready_timeout", "timeout"):
            if options[name] <= 0:
                raise InputError(f"{name} must be a positive number of seconds, not {options[name]}")
        if (options.get("min_ready_seconds") or 0) < 0:
            raise InputError(f"min_ready_seconds must be 0 or more, not {options['min_ready_seconds']}")
        in_flight = _amount("max_in_flight", options["max_in_flight"])
        if not in_flight.value:
            raise InputError("max_in_flight must be above 0; to evict nothing, set max_evictions to 0")
        plan = options.get("approved_plan")
        return cls(
            scope=Scope.from_options(options),
            pool_label=options.get("pool_label") or None,
            max_evictions=None
            if options["max_evictions"] is None
            else _amount("max_evictions", options["max_evictions"]),
            max_in_flight=in_flight,
            ready_timeout=options["ready_timeout"],
            timeout=options["timeout"],
            finish_by=_moment(options["finish_by"]) if options.get("finish_by") else None,
            min_ready_seconds=options.get("min_ready_seconds"),
            surge=bool(options.get("surge")),
            allow_downtime=options["allow_downtime"],
            allow_downtime_for=frozenset(name.strip() for name in options.get("allow_downtime_for") or ()),
            steer=options["steer"],
            require_destination=options["require_destination"],
            make_room=bool(options.get("make_room")),
            approval=None if plan is None else read_approval(plan, "approved_plan"),
        )

    def allows_downtime(self, snapshot: Snapshot, pod: Pod) -> bool:
        """By the operator's word, or by its team's."""
        return self.overrides_marks(snapshot, pod) or allows_downtime(wishes_of(snapshot, pod))

    def overrides_marks(self, snapshot: Snapshot, pod: Pod) -> bool:
        """A team's mark against disruption outranks its own consent to downtime, and only the operator lifts it."""
        return self.allow_downtime or self.names(snapshot, pod)

    def names(self, snapshot: Snapshot, pod: Pod) -> bool:
        """Whether allow_downtime_for does."""
        named = self.allow_downtime_for
        return bool(named and named & {pod.namespace, full_name(snapshot.workload_ref(pod))})


def full_name(workload: Ref) -> str:
    """As allow_downtime_for names it."""
    return f"{workload.namespace}/{workload}"


def _amount(name: str, value: object) -> Amount:
    match = re.fullmatch(r"([0-9]{1,12})|([0-9]{1,3}(?:\.[0-9]{1,6})?) ?%", str(value).strip())
    if not match or float(match[2] or 0) > 100:
        raise InputError(f"{name} must be a count such as 20, or a percentage such as 5%, not {str(value)[:40]!r}")
    return Amount(float(match[1] or match[2]), percentage=bool(match[2]))


def _moment(text: str) -> float:
    example = "such as 2030-01-31T04:00:00Z or 2030-01-31T05:00+01:00"
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise InputError(f"finish_by must be an ISO 8601 time, {example}, not {text[:60]!r}") from None
    if not moment.tzinfo:
        raise InputError(f"finish_by is ambiguous: {text!r} needs a time of day and a time zone, {example}")
    return moment.timestamp()
