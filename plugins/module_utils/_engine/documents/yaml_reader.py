"""YAML, built straight from the parser's events.

PyYAML's own loader holds a whole document several times over, recurses without a limit and lets a repeated key win.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..errors import InputError
from ..libraries import requiring
from .limits import MAX_DEPTH, MAX_SIZE, MAX_VALUES
from .parts import End, Item, key_path

# Plain scalars, as Kubernetes reads them: unlike in PyYAML, dates and 12:30 stay text.
_WORDS: dict[str, object] = {
    spelling: value
    for words, value in (("true yes on", True), ("false no off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_NUMBER = re.compile(
    r"[-+]?(?:(?P<octal>0[0-7]{1,30})|(?P<integer>0|[1-9][0-9_]{0,40}|0x[0-9a-fA-F]{1,30}|0o[0-7]{1,30})"
    r"|(?:[0-9]{1,40}\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)"
)
_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", "!unsafe", _STANDARD + "str", _STANDARD + "timestamp", _STANDARD + "binary"}
_VALUE_TAGS = {_STANDARD + name for name in ("int", "float", "bool", "null", "map", "seq")}


def _plain(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if not (number := _NUMBER.fullmatch(text)):
        return text
    if number["octal"]:
        return int(text, 8)
    return int(text.replace("_", ""), 0) if number["integer"] else float(text)


class _Feed:
    """Chunks of text as the file that the parser wants, which stops a single value from growing without end."""

    def __init__(self, chunks: Iterator[str], origin: str) -> None:
        self._chunks = chunks
        self._origin = origin
        self.size = 0

    def read(self, _size: int = -1, /) -> str:
        if self.size > MAX_SIZE:
            raise InputError(f"{self._origin}: one object is larger than {MAX_SIZE >> 20} MiB.")
        chunk = next(self._chunks, "")
        self.size += len(chunk) - chunk.count("\n")
        return chunk


class YamlReader:
    def __init__(self, chunks: Iterator[str], origin: str) -> None:
        with requiring("PyYAML"):
            import yaml
        self._yaml = yaml
        self._origin = origin
        self._feed = _Feed(chunks, origin)
        self._events: Iterator[Any] = yaml.parse(self._feed, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, tuple[object, int, int]] = {}  # With the count and the depth of its values.
        self._path: list[str | int] = []
        self._values = 0
        self._deepest = 0

    def documents(self) -> Iterator[object]:
        """Each document whole."""
        return (part.value for part in self._read(split=False))

    def parts(self) -> Iterator[Item | End]:
        """Each document, with the entries of its list handed over one by one."""
        return self._read(split=True)

    def _read(self, split: bool) -> Iterator[Item | End]:
        yaml = self._yaml
        try:
            for event in self._events:
                if type(event) is yaml.DocumentStartEvent:
                    self._anchors.clear()
                    root = next(self._events)
                    yield from self._split(root) if split else [End(self._value(root))]
        except yaml.MarkedYAMLError as error:
            # The error's own text quotes the line, which may hold a secret.
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            problem = ", ".join(filter(None, (error.context, error.problem)))
            raise InputError(f"{self._origin}{line}: not valid YAML ({problem}).") from None
        except (yaml.YAMLError, ValueError, OverflowError):
            raise InputError(
                f"{self._origin} is not YAML or JSON: it holds control characters or bad escapes."
            ) from None

    def _split(self, root: Any) -> Iterator[Item | End]:
        yaml = self._yaml
        self._values = self._feed.size = 0
        header: dict[str, Any] = {}
        if type(root) is yaml.SequenceStartEvent:
            yield from self._items(header)
            yield End({"kind": "List", "items": []})
        elif type(root) is yaml.MappingStartEvent:
            for key, event in self._members(header):
                if key == "items" and type(event) is yaml.SequenceStartEvent:
                    header[key] = []
                    yield from self._items(header)
                else:
                    header[key] = self._value(event)
            yield End(header)
        else:
            yield End(self._value(root))

    def _items(self, header: dict[str, Any]) -> Iterator[Item]:
        for event in self._entries():
            self._values = self._feed.size = 0
            yield Item(self._value(event), header)

    def _value(self, event: Any) -> object:
        yaml, kind = self._yaml, type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event)
        if event.tag and event.tag not in _TEXT_TAGS and event.tag not in _VALUE_TAGS:
            raise self._error(event, f"the tag {event.tag} is not supported")
        depth, values_before, deepest_before = len(self._path), self._values, self._deepest
        self._values += 1
        self._deepest = depth
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise self._over_limit(event)
        value: object
        if kind is yaml.ScalarEvent:
            is_text = event.tag in _TEXT_TAGS if event.tag else event.style
            value = event.value if is_text else _plain(event.value)
        elif kind is yaml.SequenceStartEvent:
            value = [self._value(entry) for entry in self._entries()]
        else:
            value = mapping = dict[str, object]()
            for key, entry in self._members(mapping):
                mapping[key] = self._value(entry)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - values_before, self._deepest - depth)
        if deepest_before > self._deepest:
            self._deepest = deepest_before
        return value

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            raise self._error(event, "an alias has no finished anchor before it (quote a value that starts with *)")
        value, values, depth = self._anchors[event.anchor]
        self._values += values
        self._deepest = max(self._deepest, len(self._path) + depth)
        if self._values > MAX_VALUES or self._deepest > MAX_DEPTH:
            raise self._over_limit(event)
        return value

    def _entries(self) -> Iterator[Any]:
        """The first event of each entry of a sequence."""
        for index, event in enumerate(self._events):
            if type(event) is self._yaml.SequenceEndEvent:
                return
            self._path.append(index)
            yield event
            self._path.pop()

    def _members(self, mapping: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """Each key, with the first event of the value that the caller puts into the mapping. Merges come last."""
        yaml, events, path = self._yaml, self._events, self._path
        merged: list[Any] = []
        while type(event := next(events)) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise self._error(event, "a key is not plain text (is this a template that was never rendered?)")
            path.append(key := event.value)
            if key in mapping:
                raise self._error(event, f"the key {key_path(path)} is repeated")
            if key == "<<" and not event.style:
                source = self._value(next(events))
                merged += source if isinstance(source, list) else [source]
                if not all(isinstance(entry, dict) for entry in merged):
                    raise self._error(event, "<< can merge only mappings")
            else:
                yield key, next(events)
            path.pop()
        for entry in merged:
            mapping.update({key: value for key, value in entry.items() if key not in mapping})

    def _over_limit(self, event: Any) -> InputError:
        if self._values > MAX_VALUES:
            return self._error(event, f"more than {MAX_VALUES:,} values, counting all that aliases stand for")
        return self._error(event, f"nested more than {MAX_DEPTH} levels deep")

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._origin}, line {event.start_mark.line + 1}: {problem}.")
