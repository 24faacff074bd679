"""The variables that every role reads for its report and its metrics."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from ...module_utils._engine.api.urls import Url
from ...module_utils._engine.errors import InputError
from .options import blank

VARIABLES = ("evenkeel_pushgateway", "evenkeel_cluster_name", "evenkeel_report_history")
_HISTORY = 30


@dataclass(frozen=True, slots=True)
class Shared:
    """They are never put into a fact, where -v would show the Pushgateway's password."""

    pushgateway: Url | None
    history: int

    @classmethod
    def read(cls, value_of: Callable[[str], object]) -> Shared:
        url, _, history = ("" if blank(value) else str(value).strip() for value in map(value_of, VARIABLES))
        if history and not re.fullmatch(r"[0-9]{1,4}", history):
            raise InputError(f"evenkeel_report_history must be a number of runs from 0 to 9999, not {history!r}.")
        pushgateway = Url.parse(url, "evenkeel_pushgateway") if url else None
        if pushgateway and (pushgateway.query or re.search(r"/metrics(/job\b|$)", pushgateway.text.partition("//")[2])):
            raise InputError("evenkeel_pushgateway must be the address alone, with no /metrics and no query.")
        return cls(pushgateway, int(history or _HISTORY))
