"""What a check reports."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from ..cluster.pod import Ref


class Severity(IntEnum):
    """How serious a finding is. A greater value is more serious."""

    info = 0
    warning = 1
    critical = 2


class Problem(NamedTuple):
    """A problem that a check has found: how serious it is, what shows it, and how to fix it."""

    severity: Severity
    evidence: str
    remedy: str


class Finding(NamedTuple):
    """A problem, together with the check that found it and the workload or node that has it.

    A check finds at most one problem with a workload or a node, so the pair identifies it from run to run.
    """

    check: str
    problem: Problem
    pods: int  # how many it concerns
    workload: Ref | None = None
    node: str | None = None

    @property
    def id(self) -> str:
        return (
            f"{self.check}:{self.workload.namespace}/{self.workload}" if self.workload else f"{self.check}:{self.node}"
        )
