"""A paged listing. Each object is decoded as soon as it is parsed, while it is still in the processor's cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ..documents.json_reader import JsonReader
from ..documents.parts import End, Item
from ..errors import ClusterError, InputError
from .background import in_background
from .failures import GarbledError

T = TypeVar("T")
R = TypeVar("R")


class Fetch(Protocol):
    def __call__(self, token: str | None, read: Callable[[bytes], R]) -> R:
        """Ask for the page with that continue token, and again if `read` finds the answer garbled."""


class _Page(NamedTuple, Generic[T]):
    items: list[T]
    metadata: dict[str, Any]


@dataclass(slots=True)
class Pages(Generic[T]):
    """The server prepares each page while we decode the one before."""

    _server: str
    _path: str
    _fetch: Fetch
    _decode: Callable[[Any], T]
    _ahead: dict[str | None, Future[bytes]] = field(default_factory=dict)

    def read(self) -> tuple[list[T], str]:
        """Every object, and the resourceVersion to watch from."""
        items: list[T] = []
        token = None
        while True:
            page = self._page(token)
            items += page.items
            previous, token = token, page.metadata.get("continue")
            if not token:
                return items, page.metadata.get("resourceVersion") or ""
            if token == previous:
                raise ClusterError(f"{self._server} answers {self._path} with the same page again and again.")

    def _page(self, token: str | None) -> _Page[T]:
        if asked := self._ahead.pop(token, None):
            with suppress(GarbledError):
                return self._parse(asked.result())
        return self._fetch(token, self._parse)

    def _parse(self, content: bytes) -> _Page[T]:
        items: list[T] = []
        lists: list[Any] = []
        for part in self._parts(content):
            if isinstance(part, End):
                lists.append(part.value)
                continue
            if not items:
                self._ask_ahead(part.header.get("metadata"))
            items.append(self._decode(part.value))
        match lists:
            case [{"items": [] | None, "metadata": dict(metadata)}]:
                return _Page(items, metadata)
            case [_]:
                raise ClusterError(f"{self._server} answered {self._path} with something other than a list.")
        raise GarbledError(self._server)

    def _parts(self, content: bytes) -> Iterator[Item | End]:
        try:
            yield from JsonReader(iter([content.decode()]), self._server).parts()
        except (InputError, UnicodeDecodeError):
            raise GarbledError(self._server) from None

    def _ask_ahead(self, metadata: object) -> None:
        """The token of a built-in kind comes before the items."""
        if isinstance(metadata, dict) and (token := metadata.get("continue")) and token not in self._ahead:
            self._ahead[token] = in_background(partial(self._fetch, token, bytes))
