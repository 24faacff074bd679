"""JSON, decoded one value at a time over a sliding buffer, so that a dump of any size needs little memory."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from ..errors import InputError
from .reader import MAX_SIZE, TOO_DEEP, TOO_LARGE, Reader

_SPACE = re.compile(r"[ \t\r\n]*")
# What kubectl and shells leave between documents.
_BETWEEN = re.compile(r"\x1a|---|(?:Warning: |Cluster info dumped to |No resources found).*")
# A number or a keyword that ends this near the end of the buffer may go on in the next chunk.
_MARGIN = 16
_CUT_SHORT = "the JSON is cut short, or malformed at its end"


class NotJsonError(InputError):
    """The text went wrong before the first key or value, so it is not damaged JSON, and may be YAML."""


class JsonReader(Reader):
    """A Reader of JSON text that arrives in chunks. Keyword arguments go to json.JSONDecoder."""

    def __init__(self, chunks: Iterator[str], origin: str, **hooks: Any) -> None:
        self._chunks, self._origin, self._decoder = chunks, origin, json.JSONDecoder(**hooks)
        self._buffer, self._position, self._lines_dropped = "", 0, 0
        self._has_begun = False

    def documents(self) -> Iterator[None]:
        while first := self._peek():
            if noise := _BETWEEN.match(self._buffer, self._position):
                self._position = noise.end()
            elif first in "{[":
                yield
            else:
                raise self._expecting(f"an object or an array, not {first!a}")

    def entries(self, brackets: str) -> Iterator[None] | None:
        return self._until(brackets[1]) if self._take(brackets[0]) else None

    def key(self) -> str:
        if self._peek() == '"' and isinstance(key := self.value(), str) and self._take(":"):
            return key
        raise self._expecting("a key in double quotes, and a colon")

    def value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                cut = error.pos >= len(self._buffer) - _MARGIN or error.msg.startswith("Unterminated")
                if not (cut and self._refill()):
                    self._has_begun |= '"' in self._buffer[self._position : error.pos]
                    self._position = error.pos
                    problem = _CUT_SHORT if cut else f"not valid JSON ({error.msg.removesuffix(' at')})"
                    raise self.error(problem) from None
            except (RecursionError, ValueError) as error:
                raise self.error("a number is too long" if isinstance(error, ValueError) else TOO_DEEP) from None
            else:
                if end < len(self._buffer) - _MARGIN or not self._refill():
                    self._position, self._has_begun = end, True
                    return value

    def error(self, problem: str) -> InputError:
        line = self._lines_dropped + self._buffer.count("\n", 0, self._position) + 1
        return (InputError if self._has_begun else NotJsonError)(f"{self._origin}, line {line}: {problem}.")

    def _expecting(self, wanted: str) -> InputError:
        return self.error(f"not valid JSON (expecting {wanted})" if self._peek() else _CUT_SHORT)

    def _until(self, closing: str) -> Iterator[None]:
        if self._peek() != closing:
            yield
            while self._take(","):
                yield
        if not self._take(closing):
            raise self._expecting(f"'{closing}'")

    def _peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the text."""
        while True:
            if space := _SPACE.match(self._buffer, self._position):
                self._position = space.end()
            if self._position < len(self._buffer) or not self._refill():
                return self._buffer[self._position : self._position + 1]

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        self._position += found
        return found

    def _refill(self) -> bool:
        """Drop what was read, and add a chunk. False at the end of the text."""
        if len(self._buffer) - self._position > MAX_SIZE:
            raise self.error(TOO_LARGE)
        if chunk := next(self._chunks, ""):
            self._lines_dropped += self._buffer.count("\n", 0, self._position)
            self._buffer, self._position = self._buffer[self._position :] + chunk, 0
        return bool(chunk)
