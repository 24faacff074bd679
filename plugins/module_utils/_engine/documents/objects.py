"""The Kubernetes objects in a dump, one at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from ..errors import InputError
from .hints import hinting
from .json_reader import JsonReader, looks_like_json
from .parts import End, Item
from .text import chunks_without_logs, open_text
from .yaml_reader import YamlReader


class NotKubernetesError(InputError):
    """A file is well formed, but holds something else."""


def stream_objects(path: str, on_list: Callable[[str], object] = lambda kind: None) -> Iterator[dict[str, Any]]:
    """Yield each object with its kind, and tell on_list the kind that each typed list holds, be it empty.

    That a file is cut short shows only at its end, so nothing may be acted on before the iterator is exhausted.
    """
    ahead = _Lookahead(path)
    index = 0
    for part in _parts(path):
        if isinstance(part, End):
            index += 1
            yield from _objects(part.value, {}, path, on_list)
        elif isinstance(part.value, dict) and "kind" not in part.value and "kind" not in part.header:
            yield from _objects(part.value, ahead.header(index), path, on_list)
        else:
            yield from _objects(part.value, part.header, path, on_list)


class _Lookahead:
    """A second pass over the file, for lists that name their kind after their items: holding those costs far more."""

    def __init__(self, path: str) -> None:
        self._headers = (part.value for part in _parts(path) if isinstance(part, End))
        self._index = -1
        self._header: Any = {}

    def header(self, index: int) -> Any:
        while self._index < index:
            self._header = next(self._headers, {})
            self._index += 1
        return self._header


def _parts(path: str) -> Iterator[Item | End]:
    with open_text(path) as file:
        chunks = chunks_without_logs(file, path)
        if head := next(chunks, ""):
            reader = JsonReader if looks_like_json(head) else YamlReader
            with hinting(head):
                for part in reader(chain([head], chunks), path).parts():
                    if not isinstance(part.value, dict | None):
                        raise _foreign(path)
                    yield part


def _objects(
    value: object, header: dict[str, Any], path: str, on_list: Callable[[str], object]
) -> Iterator[dict[str, Any]]:
    if value is None:
        return
    if not isinstance(value, dict) or not value.keys() & {"apiVersion", "metadata", "items"}:
        raise _foreign(path)
    if not value.get("kind") and (inherited := _item_kind(header)):
        value["kind"] = inherited
        value.setdefault("apiVersion", header.get("apiVersion"))
    kind, is_list = value.get("kind") or None, isinstance(value.get("items", ""), list | None)
    if not isinstance(kind, str) or (is_list and not kind.endswith("List")):
        # kubectl's YAML names the kind after the items, so this is how a truncated list looks.
        raise InputError(f"{path} is cut short, or is not kubectl's output: it holds an object without a kind.")
    if not is_list:
        yield value
        return
    if isinstance(metadata := value.get("metadata"), dict) and metadata.get("continue"):
        raise InputError(f"{path} holds only one page of a {kind}: the list has a continue token.")
    if held := _item_kind(value):
        on_list(held)
    for item in value["items"] or ():
        yield from _objects(item, value, path, on_list)


def _foreign(path: str) -> NotKubernetesError:
    return NotKubernetesError(f"{path} holds something other than Kubernetes objects. Use -o json or -o yaml.")


def _item_kind(header: dict[str, Any]) -> str:
    kind = header.get("kind")
    return kind.removesuffix("List") if isinstance(kind, str) and kind.endswith("List") else ""
