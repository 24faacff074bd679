"""Finds the selectors in a PromQL query, to narrow them to one cluster and to tell how far back they look."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_COMMENT = r"\#[^\n]*"
_TOKEN = re.compile(
    rf"""(?P<skip>\s+|{_COMMENT})
    |(?P<matchers>\{{(?:{_STRING}|{_COMMENT}|[^"'`\#}}])*+\}})
    |(?P<range>\[[^\]]*\])
    |(?P<literal>{_STRING}|\.?[0-9](?:[eE][-+]|[\w.])*|(?i:inf|nan)(?![\w:]))
    |(?P<name>[A-Za-z_:][\w:.]*)
    |(?P<sign>.)""",
    re.VERBOSE | re.DOTALL,
)
# The places in a pair of braces where a matcher can go. VictoriaMetrics allows alternatives there, with `or`.
_OPENINGS = re.compile(rf"(?:{_STRING})(\s*or\s)?|{_COMMENT}|(^\{{)", re.IGNORECASE | re.DOTALL)
_BEFORE_LABELS = {"by", "without", "on", "ignoring", "group_left", "group_right"}
_MODIFIERS = {*_BEFORE_LABELS, "bool", "keep_metric_names"}
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000, "": 1}
_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?)(ms|[smhdwy]|)")
# By convention, a recording rule's name ends with what it does, as in instance:node_cpu:rate5m.
_RECORDED_WINDOW = re.compile(r"(?<![0-9])[0-9]+[smhdw](?![a-z0-9])")


@dataclass(slots=True)
class SeriesSelector:
    """A metric's name, its matchers in braces, or both, as they stand in a query."""

    start: int
    end: int
    name: str
    matchers: str = ""
    window: float = 0  # how many seconds before its newest sample the query looks

    def __str__(self) -> str:
        return self.name + self.matchers


def quote(text: str) -> str:
    """A PromQL string literal. Its escapes are Go's, which include all that JSON needs."""
    return json.dumps(text, ensure_ascii=False)


def narrow(query: str, labels: Mapping[str, str]) -> str:
    """The query, with each of its selectors matching only series that have these labels."""
    added = "".join(f"{name}={quote(value)}," for name, value in labels.items())
    for selector in reversed(find_selectors(query) if labels else []):
        matchers = _OPENINGS.sub(lambda match: match[0] + added * bool(match.lastindex), selector.matchers or "{}")
        query = query[: selector.start] + selector.name + matchers + query[selector.end :]
    return query


def find_selectors(query: str) -> list[SeriesSelector]:
    """In the order written. A query that is not valid gives what can be made out, and the server refuses it."""
    tokens = [token for token in _TOKEN.finditer(query) if token.lastgroup != "skip"]
    words = [token[0].lower() for token in tokens] + [""]
    found: list[SeriesSelector] = []
    # For each open parenthesis, how many selectors came before it. None where it holds a list of labels.
    opened: list[int | None] = []
    # The latest operand holds found[operand:]. A range or an offset that follows applies to all of those.
    operand, expects_operand = 0, True
    for number, token in enumerate(tokens):
        kind, word, previous, following = token.lastgroup, words[number], words[number - 1], words[number + 1]
        if word == "(":
            opened.append(None if previous in _BEFORE_LABELS else len(found))
            expects_operand |= opened[-1] is not None
        elif word == ")":
            if opened and (first := opened.pop()) is not None:
                operand, expects_operand = first, False
        elif opened[-1:] == [None] or word in _MODIFIERS:
            continue
        elif kind == "range" or (kind == "literal" and previous == "offset"):
            for selector in found[operand:]:
                selector.window += _seconds(word.partition(":")[0])
            expects_operand = False
        elif kind == "matchers" and found and found[-1].end == tokens[number - 1].end():
            found[-1].end, found[-1].matchers = token.end(), token[0]
        elif kind == "matchers" or (kind == "name" and expects_operand and following not in ("(", "by", "without")):
            operand, expects_operand = len(found), False
            found.append(_selector(token))
        else:
            expects_operand = kind != "literal"
    return found


def _selector(token: re.Match[str]) -> SeriesSelector:
    if token.lastgroup == "matchers":
        return SeriesSelector(*token.span(), "", token[0])
    _, recorded, operations = token[0].rpartition(":")
    window = sum(map(_seconds, _RECORDED_WINDOW.findall(operations))) if recorded else 0
    return SeriesSelector(*token.span(), token[0], window=window)


def _seconds(duration: str) -> float:
    return sum(float(amount) * _UNITS[unit] for amount, unit in _DURATION.findall(duration))
