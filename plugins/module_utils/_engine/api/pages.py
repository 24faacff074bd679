"""A paged listing. Each object is decoded as soon as it is parsed, so that no page is held as dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from ..documents.json_reader import JsonReader
from ..errors import ClusterError
from .background import in_background
from .clock import Clock
from .failures import GarbledError, json_answer

T = TypeVar("T")


def read_pages(
    url: str, fetch: Callable[[str | None], bytes], decode: Callable[[Any], T], pauses: Sequence[float], clock: Clock
) -> tuple[list[T], str]:
    """Every object, and the resourceVersion to watch from. The server prepares a page while we decode the last."""
    ahead: dict[str | None, Future[bytes]] = {}  # by continue token

    def page(token: str | None) -> tuple[list[T], dict[str, Any]]:
        content = ahead.pop(token).result() if token in ahead else fetch(token)
        items: list[T] = []
        rest: list[object] = []
        try:
            for value, header in JsonReader(iter([content.decode()]), url).parts():
                if header is None or not isinstance(value, dict):
                    rest.append(value)
                    continue
                # The token of a built-in kind comes before the items.
                if not items and (following := header.get("metadata", {}).get("continue")) and following not in ahead:
                    ahead[following] = in_background(partial(fetch, following))
                items.append(decode(value))
        except Exception:
            json_answer(url, content)  # Only the whole page tells a garbled answer from an object that we cannot read.
            raise
        match rest:
            case [{"items": [] | None, "metadata": dict(metadata)}]:
                return items, metadata
        json_answer(url, content)
        raise ClusterError(f"{url} answered with something other than a list.")

    def whole_page(token: str | None) -> tuple[list[T], dict[str, Any]]:
        """urllib3 asks again for an answer that breaks off, but cannot tell that one is garbled."""
        for pause in pauses:
            try:
                return page(token)
            except GarbledError:
                clock.sleep(pause)
        return page(token)

    everything: list[T] = []
    token = None
    while True:
        items, metadata = whole_page(token)
        everything += items
        previous, token = token, metadata.get("continue")
        if not token:
            return everything, metadata.get("resourceVersion") or ""
        if token == previous:
            raise ClusterError(f"{url} answers with the same page again and again.")
