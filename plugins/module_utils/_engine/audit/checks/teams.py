"""Checks of the annotations by which a team says whether, and when, its pods may be disturbed."""

from __future__ import annotations

from ...rules.wishes import EXCLUDE, WINDOW
from ...sizing.subjects import Subject
from ...wording import some
from ..findings import Problem, Severity


def unreadable_annotation(subject: Subject) -> Problem | None:
    faulty = {(wish.key, wish.value): wish for wishes in subject.wishes for wish in wishes.values() if wish.fault}
    if not faulty:
        return None
    return Problem(
        Severity.warning,
        some((f"{wish}, {wish.fault}" for wish in faulty.values()), "; "),
        "Mend or remove the annotation: until then, nothing moves or resizes these pods.",
    )


def restricted_by_team(subject: Subject) -> Problem | None:
    """A drain leaves a node's own pods in place and waits for a Job, so their annotations are not in its way."""
    if not subject.pods or subject.newest.belongs_to_node or subject.spec.runs_once:
        return None
    readable = [wish for wishes in subject.wishes for wish in wishes.values() if not wish.fault]
    if excluded := next((wish for wish in readable if wish.key == EXCLUDE and wish.is_true), None):
        name = f"{subject.ref.namespace}/{subject.ref}"
        remedy = f"Before you patch them, ask its team to remove that, or name {name} in allow_downtime_for."
        return Problem(Severity.info, f"{excluded}, so its nodes cannot be drained", remedy)
    if window := next((wish for wish in readable if wish.key == WINDOW), None):
        remedy = "Patch its nodes in that window, or ask its team to remove it."
        return Problem(Severity.info, f"{window}, so its nodes can be drained only then", remedy)
    return None
