"""From the bytes of a file to its text."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ..errors import InputError

# What copying from a web page or a chat does to a document, and a parser's own words do not explain.
_SLIPS = {
    r"^```": "is a Markdown fence: remove it",
    r"^ *(?:[\w./-]+:|-)?\xa0": "has a no-break space: type a plain one",
    r"^ *\t[ \t]*(?:- |[\w./-]+:)": "is indented with a tab: YAML takes only spaces",
    r"^[ \t]*//": "is a // comment, which neither YAML nor JSON has",
    r"(?<!\A)\ufeff": "has a byte-order mark, as files have that were joined: remove it, or keep them apart",
}


@contextmanager
def as_text(content: io.BufferedReader, origin: str, errors: str = "strict") -> Iterator[TextIO]:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    try:
        yield io.TextIOWrapper(content, json.detect_encoding(content.peek(4)), errors, newline="")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{origin} is not text in UTF-8, UTF-16 or UTF-32 ({error.reason}): it is compressed or binary, or has "
            "characters in another encoding. Save it as UTF-8."
        ) from None


@contextmanager
def open_text(path: str, errors: str = "strict") -> Iterator[TextIO]:
    try:
        with Path(path).open("rb") as file, as_text(file, path, errors) as text:
            yield text
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def with_hint(error: InputError, text: str) -> InputError:
    """Add the likely cause to an error about this text, which is then damaged rather than of another kind."""
    for pattern, cause in _SLIPS.items():
        if slip := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, slip.start()) + 1
            return InputError(f"{error} Line {line} {cause}.")
    return error
