"""YAML, one value at a time. PyYAML's safe loader parses it, resolves its aliases and types its scalars."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from ..errors import InputError
from ..libraries import requiring
from .reader import MAX_DEPTH, MAX_SIZE, MAX_VALUES, TOO_DEEP, TOO_LARGE, Reader, Steps, repeated, too_many

_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}


class YamlReader(Reader):
    """A Reader of YAML text that arrives in chunks. Use it inside `explaining()`.

    With `most_values`, the limits hold for the whole text. Without, they hold for each object.
    """

    def __init__(self, chunks: Iterator[str], origin: str, most_values: int | None = None) -> None:
        with requiring("PyYAML"):
            import yaml
        self._yaml, self._chunks, self._origin = yaml, chunks, origin
        self._is_whole, self._most_values = most_values is not None, most_values or MAX_VALUES
        self._size = self._nodes = self._values = self._line = 0

    @contextmanager
    def explaining(self) -> Iterator[YamlReader]:
        """Turn PyYAML's errors into ours. Its own text quotes the line, which may be a secret."""
        yaml = self._yaml
        safe = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        # libyaml's composer takes only whole documents, and crashes on deep nesting. So Python's does that step.
        compose = yaml.composer.Composer.compose_node

        def compose_node(loader: Any, parent: Any, index: Any) -> Any:
            """A node takes hundreds of bytes, so they are counted as they are made. Up to half of them are keys."""
            self._nodes += 1
            if self._nodes > 2 * self._most_values:
                self._line = loader.peek_event().start_mark.line
                raise self.error(too_many(self._most_values))
            return compose(loader, parent, index)

        loader = type("Loader", (safe, yaml.composer.Composer), {"compose_node": compose_node})
        try:
            self._loader: Any = loader(self)
            self._loader.resolve = lru_cache(4096)(safe("").resolve)  # A dump repeats the same few words.
            yield self
        except yaml.MarkedYAMLError as error:
            self._line = error.problem_mark.line if error.problem_mark else self._line
            problem = ", ".join(filter(None, (error.context, error.problem)))
            problem = re.sub(r"(?<=alias) '.*'", ": quote a value that starts with *", problem)
            raise self.error(f"not valid YAML ({problem})") from None
        except RecursionError:
            raise self.error(TOO_DEEP) from None
        except UnicodeDecodeError:
            raise  # It comes from the file, and `as_text` explains it.
        except (yaml.YAMLError, ValueError, OverflowError):
            problem = "it is compressed or binary, or holds control characters or bad escapes"
            raise InputError(f"{self._origin} is not YAML or JSON: {problem}.") from None
        finally:
            self._loader = None  # It refers to this object, and a run collects no cycles.

    def read(self, _size: int = -1, /) -> str:
        """The parser takes this object for a file."""
        if self._size > MAX_SIZE:
            raise self.error(TOO_LARGE)
        chunk = next(self._chunks, "")
        self._size += len(chunk) - chunk.count("\n")
        return chunk

    def documents(self) -> Iterator[None]:
        while event := self._loader.get_event():
            if isinstance(event, self._yaml.DocumentStartEvent):
                self._loader.anchors = {}
                self._start_object()
                yield

    def entries(self, brackets: str) -> Iterator[None] | None:
        start = self._yaml.SequenceStartEvent if brackets == "[]" else self._yaml.MappingStartEvent
        return self._until_end(brackets == "[]") if self._loader.check_event(start) else None

    def key(self) -> str:
        return self._key(self._loader.compose_node(None, None))

    def value(self) -> Any:
        return self._plain(self._loader.compose_node(None, None), ())

    def error(self, problem: str) -> InputError:
        return InputError(f"{self._origin}, line {self._line + 1}: {problem}.")

    def repeated_key(self, steps: Steps) -> InputError:
        if steps in (("apiVersion",), ("kind",), ("items",)):
            return self.error(
                f"{repeated(steps)}. If two documents were joined here, a line with --- is missing between them"
            )
        return super().repeated_key(steps)

    def _start_object(self) -> None:
        if not self._is_whole:
            self._size = self._nodes = self._values = 0

    def _until_end(self, of_objects: bool) -> Iterator[None]:
        self._loader.get_event()
        while not self._loader.check_event(self._yaml.SequenceEndEvent, self._yaml.MappingEndEvent):
            if of_objects:
                self._start_object()
            yield
        self._loader.get_event()

    def _key(self, node: Any) -> str:
        self._line = node.start_mark.line
        if node.id != "scalar":
            raise self.error("a key is not plain text (is this a template that was never rendered?)")
        return str(node.value)

    def _plain(self, node: Any, steps: Steps) -> object:
        """PyYAML's own step from nodes to values lets a repeated key win, and puts no limit on aliases."""
        self._values += 1
        if self._values > self._most_values or len(steps) > MAX_DEPTH:
            raise self.error(TOO_DEEP if len(steps) > MAX_DEPTH else too_many(self._most_values))
        if node.tag[0] == "!" and node.tag != "!unsafe":
            raise self.error(f"the tag {node.tag} is not supported")
        if node.id == "scalar":
            # As in Kubernetes, dates and 12:30 stay text. So does a number that Python cannot read.
            if node.tag in _TYPED and ":" not in node.value:
                with suppress(ValueError, LookupError):
                    return self._loader.yaml_constructors[node.tag](self._loader, node)
            return node.value
        if node.id == "sequence":
            return [self._plain(entry, (*steps, index)) for index, entry in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for key, entry in node.value:
            if (name := self._key(key)) in mapping:
                # In a dump, these steps start at an item or a field, and not at the top of the document.
                raise self.repeated_key((*steps, name)) if self._is_whole else self.error(repeated((*steps, name)))
            mapping[name] = self._plain(entry, (*steps, name))
        if "<<" not in mapping:
            return mapping
        merged = source if isinstance(source := mapping.pop("<<"), list) else [source]
        if not all(isinstance(entry, dict) for entry in merged):
            raise self.error("<< can merge only mappings")
        return dict(ChainMap(mapping, *merged))
