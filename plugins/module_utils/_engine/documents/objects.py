"""The Kubernetes objects in a dump, one at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from ..errors import InputError
from .json_reader import JsonReader, NotJsonError
from .text import open_text, with_hint
from .yaml_reader import YamlReader

_LOG_START = "==== START logs for container "
# The group is a log's end mark, if the text holds it. It may stand anywhere in a line.
_LOG = re.compile(rf"^{_LOG_START}(?:[^=]++|=(?!=== END logs for container ))*+(.*)", re.MULTILINE)


class NotKubernetesError(InputError):
    """A file is well formed, but holds something else."""


def stream_objects(
    path: str,
    on_list: Callable[[str], object] = lambda kind: None,
    chunk_size: int = 256 * 1024,
    implied_kind: str = "",
) -> Iterator[dict[str, Any]]:
    """Yield each object with its kind, and tell on_list the kind that each typed list holds, be it empty.

    `implied_kind` is for the items of a whole list that names no kind.
    That a file is cut short shows only at its end, so nothing may be acted on before the iterator is exhausted.
    """
    # A second pass over the file, for lists that name their kind after their items: holding those costs far more.
    finished = enumerate(value for value, header in _parts(path, chunk_size) if header is None)
    index = 0
    ahead: tuple[int, Any] = (-1, {})
    for value, header in _parts(path, chunk_size):
        if header is None:
            index += 1
        elif isinstance(value, dict) and "kind" not in value and "kind" not in header:
            while ahead[0] < index:
                ahead = next(finished, (index, {}))
            header = ahead[1]
            if implied_kind and header.get("kind") == "List":
                header = header | {"kind": f"{implied_kind}List"}
        yield from _objects(value, header or {}, path, on_list)


def _parts(path: str, chunk_size: int) -> Iterator[tuple[Any, dict[str, Any] | None]]:
    with open_text(path) as file:
        try:
            for value, header in _json_or_yaml(file, path, chunk_size):
                if not isinstance(value, dict | None):
                    is_cut = header is not None and header.keys() == {"apiVersion", "items"}
                    raise InputError(f"{path} is cut short in an item.") if is_cut else _foreign(path)
                yield value, header
        except InputError as error:
            file.seek(0)
            raise with_hint(error, next(_chunks_without_logs(file, path, chunk_size), "")) from None


def _json_or_yaml(file: TextIO, path: str, chunk_size: int) -> Iterator[tuple[Any, dict[str, Any] | None]]:
    """JSON comes first, since it is read many times faster."""
    try:
        for value, header in JsonReader(_chunks_without_logs(file, path, chunk_size), path).parts():
            if header is None and "items" in value:
                value.setdefault("kind", "List")  # Unlike in YAML, the closing brace proves it whole.
            yield value, header
    except NotJsonError:
        file.seek(0)
        with YamlReader(_chunks_without_logs(file, path, chunk_size), path).explaining() as reader:
            yield from reader.parts()


def _chunks_without_logs(file: TextIO, path: str, size: int) -> Iterator[str]:
    """The text in pieces, with the logs that 'kubectl cluster-info dump' prints between its lists blanked out."""
    open_log = ""
    while chunk := file.read(size) + file.readline(size):
        chunk, open_log = open_log + chunk, ""
        if _LOG_START in chunk:
            open_log = _LOG_START if "" in _LOG.findall(chunk) else ""
            chunk = _LOG.sub(lambda log: "\n" * log[0].count("\n"), chunk)
        if chunk:
            yield chunk
    if open_log:
        raise InputError(f"{path} is cut short: it ends in the middle of a container's log.")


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
        if kind is None and header.get("kind") == "List":
            raise NotKubernetesError(f"{path} is not kubectl's output: it holds an object without a kind.")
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
