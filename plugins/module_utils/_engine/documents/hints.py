"""What copying from a web page or a chat does to a document, and a parser's own words do not explain."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError

_SLIPS = (
    (r"^```", "is a Markdown fence: remove it"),
    (r"^ *(?:[\w./-]+:|-)?\xa0", "has a no-break space: type a plain one"),
    (r"^ *\t[ \t]*(?:- |[\w./-]+:)", "is indented with a tab: YAML takes only spaces"),
    (r"^[ \t]*//", "is a // comment, which neither YAML nor JSON has"),
)


@contextmanager
def hinting(text: str) -> Iterator[None]:
    """Add the likely cause to an error about this text."""
    try:
        yield
    except InputError as error:
        for pattern, cause in _SLIPS:
            if slip := re.search(pattern, text, re.MULTILINE):
                line = text.count("\n", 0, slip.start()) + 1
                raise type(error)(f"{error} Line {line} {cause}.") from None
        raise
