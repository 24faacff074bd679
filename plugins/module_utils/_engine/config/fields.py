"""Reads one mapping of a policy, key by key. Every error names the key's path, and no key goes unread."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn, TypeVar

from ..cluster.scope import Scope
from ..cluster.selectors import EVERYTHING, LABEL_KEY, LABEL_VALUE, Requirement, Selector, parse_selector
from ..cluster.times import parse_duration
from ..errors import InputError

T = TypeVar("T")

_HUGE = 2**64
_NAMESPACE = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")
# Keys that mean the same in another strategy or another dialect.
_SYNONYMS = {"namespaces": "evictableNamespaces", "evictableNamespaces": "namespaces", "params": "args"}
_USERINFO = re.compile(r"(?<=://)\S*@")


def resembles(word: str, choices: Collection[str], closely: bool = False) -> str | None:
    """The choice that the word is most likely a misspelling of."""
    lowered = {choice.lower(): choice for choice in sorted(choices)}
    near = difflib.get_close_matches(word[:100].lower(), lowered, n=1, cutoff=0.85 if closely else 0.6)
    return lowered[near[0]] if near else None


def suggest(word: str, choices: Collection[str]) -> str:
    """The end of a sentence that says that the word is unknown."""
    if near := resembles(word, choices):
        return f"did you mean {near}?"
    return f"use one of: {', '.join(sorted(choices))}" if choices else "nothing belongs here"


class Converted(dict[str, Any]):
    """A mapping put together from another dialect. Errors about it name the places where the user wrote its keys."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self.path = path
        self.origins: dict[str, str] = {}

    def put(self, key: str, value: object, origin: str) -> None:
        if value is None:
            return
        if key in self:
            raise InputError(f"{origin}: repeats {self.origins[key]}")
        self[key], self.origins[key] = value, origin

    def take(self, source: Fields, key: str, rename: str = "") -> None:
        self.put(rename or key, source.get(key), source.at(key))


class Fields:
    """One mapping of a configuration, whose keys are read as typed values.

    A null value counts as an absent key, and numbers and booleans may be quoted.
    """

    def __init__(self, raw: object, path: str, notes: list[str] | None = None) -> None:
        if raw is not None and not isinstance(raw, Mapping):
            raise InputError(f"{path or 'the document'}: must be a mapping, not {_kind(raw)}")
        self.raw: dict[str, Any] = {k if isinstance(k, str) else _show(k): value for k, value in (raw or {}).items()}
        self.path, self._origins = (raw.path, raw.origins) if isinstance(raw, Converted) else (path, {})
        # The keys that were accepted but have no bearing on a single run, each with the reason.
        self.notes = [] if notes is None else notes
        self._asked: set[str] = set()
        self._children: list[Fields] = []
        self._typed: dict[str, object] = {}
        self._passed_over = False
        # An entry of pluginConfig and its args know each other, since people indent arguments too little.
        self._entry: Fields | None = None
        self._args: Fields | None = None

    def at(self, key: str) -> str:
        head = re.split(r"[.\[]", key)[0]
        if head in self._origins:
            return self._origins[head] + key.removeprefix(head)
        return f"{self.path}.{key}" if self.path and key else self.path or key

    def fail(self, key: str, problem: str) -> NoReturn:
        raise InputError(_USERINFO.sub("", f"{self.at(key) or 'the document'}: {problem}"))

    def missing(self, *keys: str) -> NoReturn:
        """One of these keys is required. If one looks misspelt or misplaced, say that instead."""
        if self._entry:
            for stray in self._entry.raw:
                if stray not in self._entry._asked and (resembles(stray, keys) or "args" not in self._entry.raw):
                    self._entry._refuse(stray, {})
        for stray in self.raw:
            if stray not in self._asked and resembles(stray, keys):
                self.fail(stray, f"unknown key; {suggest(stray, keys)}")
        self.fail("", f"needs {' or '.join(keys)}")

    def get(self, key: str) -> Any:
        self._asked.add(key)
        return self.raw.get(key)

    def has(self, key: str) -> bool:
        return self.get(key) is not None

    def not_applying(self, key: str, why: str) -> None:
        if self.has(key):
            self.note(key, why)

    def note(self, key: str, why: str) -> None:
        self.notes.append(f"{self.at(key) or 'the document'}: {why}")

    def pass_over(self) -> None:
        """Leave the remaining keys unread. The caller's note says why."""
        self._asked.update(self.raw)
        self._passed_over = True

    def close(self, homes: Mapping[str, str] | None = None) -> None:
        """Refuse every key that nobody asked for, here and below. `homes` says where a misplaced key belongs."""
        self.refuse_strays(homes)
        for child in self._children:
            child.close(homes)

    def refuse_strays(self, homes: Mapping[str, str] | None = None) -> None:
        """Like `close`, for this level alone."""
        for key in self.raw:
            if key not in self._asked:
                self._refuse(key, homes or {})

    def _refuse(self, key: str, homes: Mapping[str, str]) -> NoReturn:
        """The hint names only keys that the reader has asked for, so that following it works."""
        free, args = self._asked - self.raw.keys(), self._args
        if (synonym := _SYNONYMS.get(key)) in free:
            self.fail(key, f"does not belong here; call it {synonym}")
        if args and not resembles(key, free):
            if key in args._asked or args._passed_over:
                self.fail(_clip(key), "does not belong here; it goes under args")
            if near := synonym if synonym in args._asked else key not in homes and resembles(key, args._asked):
                self.fail(_clip(key), f"does not belong here; it goes under args, as {near}")
        if key in homes:
            self.fail(key, f"does not belong here; {homes[key]}")
        self.fail(_clip(key), f"unknown key; {suggest(key, free) if free else 'remove it'}")

    def tidy(self) -> dict[str, Any]:
        """The mapping as plain data, without nulls, and with each value in the type that it was read as."""
        given = {key: value for key, value in self.raw.items() if value not in (None, "")}
        return {key: _plain(value) for key, value in (given | self._typed).items()}

    def _keep(self, key: str, value: T) -> T:
        if self.has(key):
            self._typed[key] = value
        return value

    def section(self, key: str) -> Fields:
        return self._keep(key, self._child(self.get(key), self.at(key)))

    def sections(self, key: str) -> list[Fields]:
        return self._keep(key, [self._child(item, f"{self.at(key)}[{n}]") for n, item in enumerate(self._list(key))])

    def _child(self, raw: object, path: str) -> Fields:
        self._children.append(Fields(raw, path, self.notes))
        return self._children[-1]

    def _list(self, key: str) -> list[Any]:
        value = self.get(key)
        if value is not None and not isinstance(value, list | tuple):
            self.fail(key, f"must be a list, not {_kind(value)}")
        return list(value or ())

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.get(key)
        if value is not None and not (isinstance(value, bool | str) and str(value).lower() in ("true", "false")):
            self.fail(key, f"must be true or false, not {_show(value)}")
        return default if value is None else self._keep(key, str(value).lower() == "true")

    def number(self, key: str, minimum: float = 0, maximum: float = 2**63) -> float | None:
        value = self.get(key)
        return None if value is None else self._keep(key, self._number(key, value, minimum, maximum))

    def _number(self, key: str, value: object, minimum: float, maximum: float) -> float:
        try:
            number = float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        if math.isnan(number):
            self.fail(key, f"must be a number, not {_show(value)}")
        if not minimum <= number <= maximum:
            bound = f"least {minimum:.0f}" if number < minimum else f"most {maximum:.0f}"
            self.fail(key, f"must be at {bound}, not {number:g}")
        return number

    def integer(self, key: str, minimum: int = 0, maximum: int = 2**63) -> int | None:
        value = self.get(key)
        return None if value is None else self._keep(key, self._integer(key, value, minimum, maximum))

    def _integer(self, key: str, value: object, minimum: int, maximum: int) -> int:
        number = self._number(key, value, minimum, maximum)
        if not number.is_integer():
            self.fail(key, f"must be a whole number, not {_show(value)}")
        return int(number)

    def integers(self, key: str) -> frozenset[int]:
        items = [self._integer(f"{key}[{n}]", item, -(2**31), 2**31 - 1) for n, item in enumerate(self._list(key))]
        return frozenset(self._keep(key, items))

    def text(self, key: str, choices: Collection[str] | None = None) -> str:
        """Empty if absent."""
        value = self.get(key)
        return "" if value in (None, "") else self._keep(key, self._text(key, value, choices))

    def texts(self, key: str, choices: Collection[str] | None = None) -> tuple[str, ...]:
        items = [self._text(f"{key}[{n}]", item, choices) for n, item in enumerate(self._list(key))]
        return tuple(self._keep(key, items))

    def _text(self, key: str, value: object, choices: Collection[str] | None) -> str:
        # YAML reads an unquoted True as a boolean.
        spelt = (
            str(value) in (choices or ()) if isinstance(value, bool) else isinstance(value, int) and abs(value) < _HUGE
        )
        if not isinstance(value, str) and not spelt:
            self.fail(key, f"must be text, not {_show(value)}")
        if choices is not None and str(value) not in choices:
            self.fail(key, f"{_show(value)} is unknown; {suggest(str(value), choices)}")
        return str(value)

    def duration(self, key: str) -> float | None:
        return self._parsed(key, parse_duration) if self.text(key) else None

    def selector_text(self, key: str) -> Selector:
        return self._parsed(key, parse_selector)

    def _parsed(self, key: str, parse: Callable[[str], T]) -> T:
        text = self.text(key)
        try:
            return parse(text)
        except InputError as error:
            self.fail(key, str(error))

    def selector(self, key: str) -> Selector:
        """A selector in object form. In a policy, an absent one matches everything."""
        section = self.section(key)
        labels = section.section("matchLabels")
        requirements = []
        for name, value in labels.raw.items():
            # An unquoted `true` is far more likely to mean the label value than anything else.
            text = str(labels.get(name)).lower() if isinstance(value, bool) else labels.text(name)
            labels._typed[name] = text
            requirements.append(labels._requirement(name, "In", (text,)))
        for item in section.sections("matchExpressions"):
            requirements.append(item._requirement(*item.expression(("In", "NotIn", "Exists", "DoesNotExist"))))
        return Selector(tuple(requirements)) if requirements else EVERYTHING

    def expression(self, operators: Collection[str]) -> tuple[str, str, tuple[str, ...]]:
        """This mapping as an item of matchExpressions: its key, its operator and its values."""
        key, values, operator = self.text("key"), self.texts("values"), self.text("operator", operators)
        if not key or not operator:
            self.missing("operator" if key else "key")
        if bool(values) == (operator in ("Exists", "DoesNotExist")):
            self.fail("values", f"must be {'empty' if values else 'given'} for the operator {operator}")
        return key, operator, values

    def _requirement(self, key: str, operator: str, values: tuple[str, ...]) -> Requirement:
        for text, grammar, what in ((key, LABEL_KEY, "key"), *((value, LABEL_VALUE, "value") for value in values)):
            if not grammar.fullmatch(text):
                self.fail("", f"{_show(text)} is not a valid label {what}")
        return Requirement(key, operator, values)

    def include_exclude(self, key: str) -> tuple[frozenset[str], frozenset[str]]:
        section = self.section(key)
        include, exclude = frozenset(section.texts("include")), frozenset(section.texts("exclude"))
        if include and exclude:
            self.fail(key, "takes include or exclude, not both")
        if key in ("namespaces", "evictableNamespaces"):
            # A pattern or a stray space matches no namespace, and would protect nothing.
            for name in sorted(include | exclude):
                if not _NAMESPACE.fullmatch(name):
                    section.fail("include" if include else "exclude", f"{_show(name)} is not the name of a namespace")
        return include, exclude

    def scope(self) -> Scope:
        """The arguments `namespaces` and `labelSelector`, which most strategies have."""
        return Scope(*self.include_exclude("namespaces"), pods=self.selector("labelSelector"))


def plugin_args(entry: Fields) -> tuple[str, Fields]:
    """An entry of pluginConfig, in a policy or in a scheduler's configuration."""
    name, args = entry.text("name"), entry.section("args")
    if not name:
        entry.missing("name")
    entry._args, args._entry = args, entry
    args.text("apiVersion")
    args.text("kind", (f"{name}Args",))
    return name, args


def _plain(value: object) -> Any:
    if isinstance(value, Fields):
        return value.tidy()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _kind(value: object) -> str:
    """Text that stands where a structure belongs may be a token, so it is not shown."""
    return "text" if isinstance(value, str) else _show(value)


def _show(value: object) -> str:
    if isinstance(value, Mapping | list | tuple):
        return "a mapping" if isinstance(value, Mapping) else "a list"
    return "a huge number" if isinstance(value, int) and abs(value) >= _HUGE else _clip(repr(value))


def _clip(text: str) -> str:
    # A password goes first: once cut off from its @, it would not be recognised.
    return _USERINFO.sub("", text[:2000])[:100]
