"""JSON, decoded one item at a time over a sliding buffer, so that a dump of any size needs little memory."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from ..errors import InputError
from .limits import MAX_DEPTH, MAX_SIZE
from .parts import End, Item, key_path

_SPACE = re.compile(r"[ \t\r\n]*")
# What kubectl and shells leave between documents. Byte-order marks come from joining files.
_BETWEEN = re.compile(r"[\ufeff\x1a]|---|(?:Warning: |Cluster info dumped to |No resources found).*")
_START = re.compile(rf'(?:\s|{_BETWEEN.pattern}(?=\n))*+(?:\{{\s*["}}]|\[\s*(?:\]|\{{\s*"))')
# A number or a keyword that ends this near the end of the buffer may go on in the next chunk.
_MARGIN = 16


def looks_like_json(head: str) -> bool:
    return _START.match(head) is not None


class _Pairs(list[tuple[str, object]]):
    """An object's members before repeated keys are merged away."""


class JsonReader:
    def __init__(self, chunks: Iterator[str], origin: str) -> None:
        self._chunks = chunks
        self._origin = origin
        self._decoder = json.JSONDecoder()
        self._buffer = ""
        self._position = 0
        self._lines_dropped = 0

    def documents(self) -> Iterator[object]:
        """Each document whole, refusing repeated keys."""
        self._decoder = json.JSONDecoder(object_pairs_hook=_Pairs)
        while self._next_document():
            yield self._checked(self._value(), ())

    def parts(self) -> Iterator[Item | End]:
        """Each document, with the entries of its list handed over one by one."""
        while opening := self._next_document():
            header: dict[str, Any] = {}
            if opening == "[":
                yield from self._items(header)
                header.update(kind="List", items=[])
            else:
                yield from self._members(header)
                if "items" in header:
                    # Unlike in YAML, the closing brace proves that the list is whole.
                    header.setdefault("kind", "List")
            yield End(header)

    def _members(self, header: dict[str, Any]) -> Iterator[Item]:
        for _ in self._entries("{", "}"):
            if self._peek() != '"':
                raise self._unexpected("a key in double quotes")
            key = self._value()
            if key in header:
                raise self._error(f"the key {key} is repeated")
            self._take(":")
            if key == "items" and self._peek() == "[":
                header[key] = []
                yield from self._items(header)
            else:
                header[key] = self._value()

    def _items(self, header: dict[str, Any]) -> Iterator[Item]:
        for _ in self._entries("[", "]"):
            yield Item(self._value(), header)

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        """Step through the punctuation of an array or an object, pausing where each entry stands."""
        self._take(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._position += 1
                yield
        self._take(closing)

    def _next_document(self) -> str:
        while self._peek() and (noise := _BETWEEN.match(self._buffer, self._position)):
            self._position = noise.end()
        return self._peek()

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                if error.pos < len(self._buffer) - _MARGIN and not error.msg.startswith("Unterminated"):
                    raise self._error(f"not valid JSON ({error.msg.removesuffix(' at')})", error.pos) from None
                if not self._refill():
                    raise self._cut_short() from None
            except RecursionError:
                raise self._error(f"nested more than {MAX_DEPTH} levels deep") from None
            except ValueError:
                raise self._error("a number is too long") from None
            else:
                if end < len(self._buffer) - _MARGIN or not self._refill():
                    self._position = end
                    return value

    def _peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the text."""
        while True:
            if space := _SPACE.match(self._buffer, self._position):
                self._position = space.end()
            if self._position < len(self._buffer) or not self._refill():
                return self._buffer[self._position : self._position + 1]

    def _take(self, character: str) -> None:
        if self._peek() != character:
            raise self._unexpected(f"'{character}'")
        self._position += 1

    def _refill(self) -> bool:
        """Drop what was read, and at least double what is left, so that a long value is not decoded often."""
        left = len(self._buffer) - self._position
        if left > MAX_SIZE:
            raise self._error(f"one object is larger than {MAX_SIZE >> 20} MiB")
        pieces, added = [self._buffer[self._position :]], 0
        while added <= left and (chunk := next(self._chunks, "")):
            pieces.append(chunk)
            added += len(chunk)
        if added:
            self._lines_dropped += self._buffer.count("\n", 0, self._position)
            self._buffer, self._position = "".join(pieces), 0
        return added > 0

    def _checked(self, value: object, path: tuple[str | int, ...]) -> object:
        if not isinstance(value, list):
            return value
        if len(path) >= MAX_DEPTH:
            raise InputError(f"{self._origin}: nested more than {MAX_DEPTH} levels deep.")
        if not isinstance(value, _Pairs):
            return [self._checked(entry, (*path, index)) for index, entry in enumerate(value)]
        mapping = {}
        for key, entry in value:
            if key in mapping:
                raise InputError(f"{self._origin}: the key {key_path((*path, key))} is repeated.")
            mapping[key] = self._checked(entry, (*path, key))
        return mapping

    def _unexpected(self, wanted: str) -> InputError:
        return self._error(f"not valid JSON (expecting {wanted})") if self._peek() else self._cut_short()

    def _cut_short(self) -> InputError:
        return self._error("the JSON is cut short, or malformed at its end", len(self._buffer))

    def _error(self, problem: str, position: int | None = None) -> InputError:
        line = self._lines_dropped + self._buffer.count("\n", 0, self._position if position is None else position) + 1
        return InputError(f"{self._origin}, line {line}: {problem}.")
