"""Small documents, read whole: policies, kubeconfigs, scheduler configurations."""

from __future__ import annotations

from contextlib import suppress
from itertools import count

from ..errors import InputError
from .json_reader import JsonReader, NotJsonError
from .reader import MAX_DEPTH, MAX_SIZE, MAX_VALUES, TOO_DEEP, Steps, repeated, too_many
from .text import open_text, with_hint
from .yaml_reader import YamlReader


def parse_text(text: str, origin: str, most_values: int = MAX_VALUES) -> list[object]:
    """The documents in YAML or JSON text, without the empty ones. Errors call the text by its origin."""
    _check_size(text, origin)
    try:
        documents = _documents(text, origin, most_values)
    except InputError as error:
        raise with_hint(error, text) from None
    return [document for document in documents if document is not None]


def read_file(path: str, most_values: int = MAX_VALUES) -> list[object]:
    """The documents in a YAML or JSON file, in any Unicode encoding."""
    return parse_text(read_text(path), path, most_values)


def read_text(path: str) -> str:
    with open_text(path) as file:
        text = file.read(MAX_SIZE + 1)
    _check_size(text, path)
    return text


def _check_size(text: str, origin: str) -> None:
    if len(text) > MAX_SIZE:
        raise InputError(f"{origin} is larger than {MAX_SIZE >> 20} MiB.")


def _documents(text: str, origin: str, most_values: int) -> list[object]:
    """JSON comes first, since PyYAML misreads some of it: 1e3, an escaped emoji, and one document after another."""
    try:
        return _json(text, origin, most_values)
    except NotJsonError:
        return _yaml(text, origin, most_values)
    except InputError:
        with suppress(InputError):  # JSON with a comment or a trailing comma is still YAML.
            return _yaml(text, origin, most_values)
        raise


def _yaml(text: str, origin: str, most_values: int) -> list[object]:
    with YamlReader(iter([text]), origin, most_values).explaining() as reader:
        return [reader.value() for _ in reader.documents()]


def _json(text: str, origin: str, most_values: int) -> list[object]:
    values = count(1)

    def checked(value: object, steps: Steps) -> object:
        """Objects arrive as tuples of pairs, because json would let a repeated key win."""
        if len(steps) > MAX_DEPTH:
            raise InputError(f"{origin}: {TOO_DEEP}.")
        if next(values) > most_values:
            raise InputError(f"{origin}: {too_many(most_values)}.")
        if isinstance(value, list):
            return [checked(entry, (*steps, index)) for index, entry in enumerate(value)]
        if not isinstance(value, tuple):
            return value
        mapping = {}
        for key, entry in value:
            if key in mapping:
                raise InputError(f"{origin}: {repeated((*steps, key))}.")
            mapping[key] = checked(entry, (*steps, key))
        return mapping

    reader = JsonReader(iter([text]), origin, object_pairs_hook=tuple)
    return [checked(reader.value(), ()) for _ in reader.documents()]
