"""Finds a configuration wherever people keep it: bare, among other documents, or anywhere within one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NoReturn

from ..documents import parse_text, read_file
from ..documents.reader import MAX_CONFIG_VALUES, MAX_DEPTH, too_many
from ..errors import InputError
from ..wording import some
from .fields import suggest

Raw = Mapping[Any, Any]


@dataclass(frozen=True, slots=True, eq=False)
class Place:
    """One value of a file, and where it stands."""

    value: object
    origin: str  # the option or the file, and the text within it that holds the value
    path: str = ""  # from the top of the origin, such as spec.sources[0].helm
    key: str = ""  # the nearest key above it, which the items of a list and the documents in a text share
    parent: Place | None = None

    def __str__(self) -> str:
        return f"{self.origin}: {self.path}" if self.path else self.origin

    @property
    def fields(self) -> Raw:
        """The value if it is a mapping, else an empty one."""
        return self.value if isinstance(self.value, Mapping) else {}

    def at(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def lineage(self) -> list[Place]:
        """This place, then each one that holds it, up to the file's document."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def documents(self) -> list[Place]:
        """The documents in a value that is YAML text."""
        holder = self.parent.key if self.parent else ""
        origin = f"{self.origin}, ConfigMap key {self.key}" if holder == "data" else f"{self.origin}, {self.path}"
        return [Place(document, origin, "", self.key, self) for document in documents_of(self.value, origin)]


def walk(documents: Iterable[object], origin: str, opens: Callable[[Place], bool]) -> list[Place]:
    """Every value of a file, each before those that it holds. `opens` says which texts to read as YAML."""
    every = (place for document in documents for place in _walk(Place(document, origin), opens, 0))
    # No reader has counted a mapping that Ansible hands over, or all the texts of a file together.
    if len(places := list(islice(every, MAX_CONFIG_VALUES + 1))) > MAX_CONFIG_VALUES:
        raise InputError(f"{origin}: {too_many(MAX_CONFIG_VALUES)}.")
    return places


def _walk(place: Place, opens: Callable[[Place], bool], depth: int) -> Iterator[Place]:
    if depth > MAX_DEPTH:
        raise InputError(f"{place.origin} is nested too deeply.")
    yield place
    for child in _children(place, opens):
        yield from _walk(child, opens, depth + 1)


def _children(place: Place, opens: Callable[[Place], bool]) -> Iterable[Place]:
    if isinstance(place.value, str):
        return place.documents() if opens(place) else []
    if isinstance(place.value, list):
        return (Place(item, place.origin, f"{place.path}[{n}]", place.key, place) for n, item in enumerate(place.value))
    # An object that was saved from a cluster has earlier copies of itself in its annotations and its status.
    return [
        Place(value, place.origin, place.at(key), key, place)
        for key, value in place.fields.items()
        if isinstance(key, str) and key not in ("metadata", "status")
    ]


@dataclass(frozen=True, slots=True)
class Sought:
    """A kind of configuration to look for, such as a descheduler policy, and how to recognize it."""

    noun: str
    kinds: tuple[str, ...]
    marks: tuple[str, ...]  # the keys that give it away where it has no kind

    def all(self, documents: list[object], origin: str) -> list[Place]:
        return [place for place in walk(documents, origin, self.is_mentioned_in) if self.is_at(place)]

    def only(self, places: Sequence[Place], documents: list[object], origin: str) -> Place:
        """The one among those that were found in the documents. None, or several, is an error."""
        if not any(documents):
            raise InputError(f"{origin} is empty. Give a {self.noun}, or leave the option out for the default.")
        if len(places) > 1:
            self.refuse_several(places, origin)
        if places:
            return places[0]
        if len(documents) == 1 and (only := Place(documents[0], origin).fields):
            if "kind" not in only:
                # Its reader can say more about what is wrong with it.
                return Place(only, origin)
            if isinstance(kind := only["kind"], str) and any(mark in only for mark in self.marks):
                raise InputError(f"{origin}: kind: {kind[:60]} is not a {self.noun}; {suggest(kind, self.kinds)}")
            if isinstance(kind, str) and kind.isalnum() and kind not in ("ConfigMap", "List"):
                raise InputError(f"{origin}: kind: {kind[:60]} is not a {self.noun}, and holds none. {self._expected}")
        raise InputError(f"{origin} holds no {self.noun}. {self._expected}")

    def refuse_several(self, places: Sequence[Place], origin: str) -> NoReturn:
        where = some((str(place).removeprefix(origin)[2:] or "a document of its own" for place in places), "; ")
        raise InputError(f"{origin} holds more than one {self.noun} ({where}). Give only the one that is in force.")

    @property
    def _expected(self) -> str:
        return f"Give a document of kind {' or '.join(self.kinds)}."

    def is_at(self, place: Place) -> bool:
        """Its marks are common words, so they count only in a whole document, a List's item or a ConfigMap's entry."""
        if (kind := place.fields.get("kind")) is not None:
            return kind in self.kinds
        if not any(mark in place.fields for mark in self.marks):
            return False
        holders = [holder.key for holder in place.lineage()[1:]]
        return not holders or (holders[0] == place.key and (place.key == "items" or holders[1:2] == ["data"]))

    def is_mentioned_in(self, text: Place) -> bool:
        """Most texts are not YAML, and are left unread."""
        kinds, marks = "|".join(self.kinds), "|".join(self.marks)
        return bool(re.search(rf"""kind["']? *: *["']?({kinds})|^({marks}):""", str(text.value), re.MULTILINE))


def documents_of(source: object, origin: str) -> list[object]:
    """The documents in an option that takes a mapping or YAML text."""
    return parse_text(source, origin, MAX_CONFIG_VALUES) if isinstance(source, str) else [source]


def documents_in(path: str) -> list[object]:
    return read_file(path, MAX_CONFIG_VALUES)


def is_path(text: str) -> bool:
    """As opposed to YAML or JSON text."""
    return bool(text.strip()) and not re.search(r"\n|:\s|^\s*[{\[#]", text)
