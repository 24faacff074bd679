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
def open_text(path: str) -> Iterator[TextIO]:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark.

    Any other byte is read as U+FFFD. People have those in comments and logs, and Kubernetes' names are ASCII.
    """
    try:
        with Path(path).open("rb") as file:
            yield io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace", newline="")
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
