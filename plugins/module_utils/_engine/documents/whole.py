"""Small documents, read whole: policies, kubeconfigs, scheduler configurations."""

from __future__ import annotations

from ..errors import InputError
from .hints import hinting
from .json_reader import JsonReader, looks_like_json
from .limits import MAX_SIZE
from .text import open_text
from .yaml_reader import YamlReader


def parse_text(text: str, origin: str) -> list[object]:
    """The documents in YAML or JSON text, without the empty ones. Errors call the text by its origin."""
    if len(text) > MAX_SIZE:
        raise InputError(f"{origin} is larger than {MAX_SIZE >> 20} MiB.")
    with hinting(text):
        return [document for document in _documents(text.lstrip("\ufeff"), origin) if document is not None]


def read_file(path: str) -> list[object]:
    """The documents in a YAML or JSON file, in any Unicode encoding."""
    with open_text(path) as file:
        text = file.read(MAX_SIZE + 1)
    documents = parse_text(text, path)
    # A legacy encoding does no harm in a comment, but a value must not be guessed at.
    if "\ufffd" in text and "\ufffd" in repr(documents):
        raise InputError(f"{path} holds text that is not UTF-8, UTF-16 or UTF-32. Save it as UTF-8.")
    return documents


def _documents(text: str, origin: str) -> list[object]:
    if not looks_like_json(text):
        return list(YamlReader(iter([text]), origin).documents())
    try:
        return list(JsonReader(iter([text]), origin).documents())
    except InputError as json_error:
        # JSON with a comment or a trailing comma is still YAML.
        try:
            return list(YamlReader(iter([text]), origin).documents())
        except InputError:
            raise json_error from None
