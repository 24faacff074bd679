"""What the JSON and the YAML reader have in common. Neither library can read a list one entry at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from ..errors import InputError

Steps = tuple[str | int, ...]  # The way from the top of a document to a value.

# Each limit is far above real use: etcd stores no object over 1.5 MiB.
# Characters in a policy or a kubeconfig, or in one object of a dump. A dump as a whole has no limit.
MAX_SIZE = 16 * 1024 * 1024

# Mappings and lists inside one another.
MAX_DEPTH = 200

# Values in a text that is read whole, or in one YAML object of a dump, counting an alias as all that it stands for.
MAX_VALUES = 1_000_000
# The same for what people write: a policy, a scheduler's configuration or a kubeconfig.
MAX_CONFIG_VALUES = 100_000

TOO_LARGE = f"one object is larger than {MAX_SIZE >> 20} MiB"
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class Reader(ABC):
    """A position in a stream of documents, which only moves forward."""

    @abstractmethod
    def documents(self) -> Iterator[object]:
        """Pause at the start of each document."""

    @abstractmethod
    def entries(self, brackets: str) -> Iterator[object] | None:
        """Pause at each entry of the list ("[]") or the mapping ("{}") that starts here. None if none does."""

    @abstractmethod
    def key(self) -> str:
        """Read the key of a mapping's entry."""

    @abstractmethod
    def value(self) -> Any:
        """Read one whole value."""

    @abstractmethod
    def error(self, problem: str) -> InputError:
        """An error that names the text and the line."""

    def repeated_key(self, steps: Steps) -> InputError:
        return self.error(repeated(steps))

    def parts(self) -> Iterator[tuple[Any, dict[str, Any] | None]]:
        """Each item of a list, with the list's fields so far. Then, with None, the document without those items."""
        for _ in self.documents():
            header: dict[str, Any] = {}
            if items := self.entries("[]"):
                yield from ((self.value(), header) for _ in items)
                header.update(kind="List", items=[])
            elif members := self.entries("{}"):
                for _ in members:
                    if (key := self.key()) in header:
                        raise self.repeated_key((key,))
                    items = self.entries("[]") if key == "items" else None
                    header[key] = [] if items else self.value()
                    yield from ((self.value(), header) for _ in items or ())
            else:
                header = self.value()
            yield header, None


def too_many(most: int) -> str:
    return f"more than {most:,} values, counting all that aliases stand for"


def repeated(steps: Steps) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return f"the key {path.removeprefix('.')} is repeated"
