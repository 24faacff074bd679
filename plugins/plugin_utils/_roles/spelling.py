"""Variables that were meant to be ours. Ansible ignores a misspelt one, and the run would go on without it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from .shared import VARIABLES

_ROLES = Path(__file__).parents[3] / "roles"
_SHARED = ("evenkeel_connection", "evenkeel_hosts", *VARIABLES)


def our_variables() -> list[str]:
    """Each role lists all of its variables in its defaults."""
    defaults = (path.read_text(encoding="utf-8") for path in sorted(_ROLES.glob("*/defaults/main.yml")))
    return [*_SHARED, *(name for text in defaults for name in re.findall(r"^(\w+):", text, re.MULTILINE))]


def misspelt_variables(variables: Mapping[str, Any], prefixes: Iterable[str]) -> dict[str, str]:
    """The right name for each variable that nearly is one of ours with one of these prefixes.

    `variables` holds values as they were written, with their templates.
    """
    ours, starts = our_variables(), (*prefixes, *_SHARED)
    wanted = {name: _words(name) for name in ours if name.startswith(starts)}
    found = {}
    for name in sorted(str(name) for name in variables if name not in ours):
        words = _words(name)
        meant = next((right for right, its_words in wanted.items() if _resemble(words, its_words)), None)
        if meant and not _belongs_to_the_user(name, variables, ours):
            found[name] = meant
    return found


def _belongs_to_the_user(name: str, variables: Mapping[str, Any], ours: Collection[str]) -> bool:
    """It is marked as private, is numbered, is a task's result, or goes into a variable of ours."""
    if name.startswith("_") or name[-1].isdigit():
        return True
    if isinstance(value := variables[name], Mapping) and "changed" in value:
        return True
    use = re.compile(rf"\{{[{{%].*\b{re.escape(name)}\b", re.DOTALL)
    return any(use.search(str(variables.get(own))) for own in ours)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _resemble(written: list[str], right: list[str]) -> bool:
    """They differ in case, in where the words part, in the order of the words, or by one slip in each word.

    A long name is also known by a word that is cut short, as in `max_evict`.
    """
    if "".join(written) == "".join(right) or _within_one_slip("_".join(written), "_".join(right)):
        return True
    if len(written) != len(right) or not _same_word(written[0], right[0]):
        return False
    alike = _same_word if len(right) < 3 else _same_or_shorter
    return all(any(alike(word, other) for word in written) for other in right[1:])


def _same_or_shorter(written: str, right: str) -> bool:
    shortened = (len(written) > 3 and right.startswith(written)) or (written, right) == ("ns", "namespaces")
    return shortened or _same_word(written, right)


def _same_word(written: str, right: str) -> bool:
    return _within_one_slip(written, right) or re.sub(r"y$", "ies", written) == right


def _within_one_slip(first: str, second: str) -> bool:
    """A slip adds, drops or changes one letter, or swaps two neighbours."""
    if abs(len(first) - len(second)) > 1:
        return False
    while first and first[0] == second[:1]:
        first, second = first[1:], second[1:]
    swapped = first[1::-1] + first[2:]
    return first[1:] in (second, second[1:]) or second[1:] == first or swapped == second
