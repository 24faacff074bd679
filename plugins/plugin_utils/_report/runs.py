"""A run in a few figures, to set beside the earlier ones, or beside those on other clusters."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields

from .results import Results
from .table import TextTable
from .wording import change, utc


@dataclass(frozen=True, slots=True)
class RunFigures:
    """None stands for what the run could not tell, or what its role does not deal with."""

    time: str
    outcome: str
    moves: float | None = None
    imbalance_before: float | None = None
    imbalance_after: float | None = None
    problems_left: float | None = None
    holds: float | None = None
    findings: float | None = None
    patched: float | None = None

    @classmethod
    def of(cls, results: Results) -> RunFigures:
        summary, sized = results.own.get("summary", {}), results.rightsize.get("summary")
        return cls(
            time=results.time,
            outcome=results.outcome,
            moves=summary.get("moves"),
            imbalance_before=results.imbalance.get("before"),
            imbalance_after=results.imbalance.get("after"),
            problems_left=None if results.holds is None else summary["unresolved"],
            holds=results.holds,
            findings=results.audit.get("summary", {}).get("findings"),
            patched=sized["outcomes"].get("patched", 0) if sized else None,
        )

    def text(self) -> str:
        return json.dumps(asdict(self)) + "\n"


def read_figures(texts: Iterable[str]) -> list[RunFigures]:
    """A file that is damaged costs its run a place in the trend, and nothing else."""
    runs = []
    for text in texts:
        with suppress(ValueError, AttributeError, RecursionError):
            stored = json.loads(text)
            time, outcome, *numbers = (stored.get(field.name) for field in fields(RunFigures))
            if isinstance(time, str) and isinstance(outcome, str) and all(map(_is_figure, numbers)):
                runs.append(RunFigures(time, outcome, *numbers))
    return runs


def _is_figure(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and 0 <= value < 1e12)


def history_table(runs: Sequence[RunFigures]) -> TextTable:
    """The latest comes first."""
    return _table("History", "Ended", [(utc(run.time), run) for run in reversed(runs)])


def clusters_table(runs: Mapping[str, RunFigures]) -> TextTable:
    return _table("All clusters", "Cluster", runs.items())


def _table(title: str, first: str, runs: Iterable[tuple[str, RunFigures]]) -> TextTable:
    def cells(run: RunFigures) -> list[str]:
        imbalance = None if run.imbalance_before is None else change(run.imbalance_before, run.imbalance_after)
        figures = run.moves, imbalance, run.problems_left, run.holds, run.findings, run.patched
        return [run.outcome, *("-" if figure is None else str(figure) for figure in figures)]

    columns = [first, "Outcome", "Moves", "Imbalance", "Problems left", "Holds", "Findings", "Patched"]
    return TextTable(title, columns, [[name, *cells(run)] for name, run in runs]).without_blank_columns()
