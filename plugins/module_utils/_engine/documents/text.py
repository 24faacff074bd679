"""From the bytes of a file to its text."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ..errors import InputError

CHUNK = 256 * 1024

# Without a byte-order mark, the zeros around the first character, which is ASCII, give the encoding away.
_ENCODINGS = (
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "utf-32"),
    (rb"\xff\xfe|\xfe\xff", "utf-16"),
    (rb"\0\0\0[^\0]", "utf-32-be"),
    (rb"[^\0]\0\0\0", "utf-32-le"),
    (rb"\0[^\0]", "utf-16-be"),
    (rb"[^\0]\0", "utf-16-le"),
)
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")

_LOG_START = "==== START logs for container "
_LOG_END = "==== END logs for container "


@contextmanager
def open_text(path: str) -> Iterator[TextIO]:
    """Open a file in whichever Unicode encoding it has. Bytes that do not decode become U+FFFD."""
    try:
        with Path(path).open("rb") as file:
            encoding = _encoding(file.peek(64)[:64], path)
            yield io.TextIOWrapper(file, encoding, errors="replace", newline="")
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder, not a file.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _encoding(head: bytes, path: str) -> str:
    if head.startswith(_ARCHIVES):
        raise InputError(f"{path} is compressed. Unpack it first.")
    encoding = next((name for pattern, name in _ENCODINGS if re.match(pattern, head)), "utf-8-sig")
    if _CONTROL.search(codecs.decode(head, encoding, "replace")):
        raise InputError(f"{path} is a binary file, not YAML or JSON.")
    return encoding


def chunks_without_logs(file: TextIO, path: str) -> Iterator[str]:
    """The text in pieces, with the logs that 'kubectl cluster-info dump' prints between its lists blanked out."""
    in_log = False
    while chunk := file.read(CHUNK) + file.readline(CHUNK):
        position = 0
        while position < len(chunk):
            if in_log:
                # A log need not end in a newline, so its end mark may stand anywhere in a line.
                mark = chunk.find(_LOG_END, position)
                in_log = mark < 0
                end = len(chunk) if in_log else chunk.find("\n", mark) + 1 or len(chunk)
                piece = "\n" * chunk.count("\n", position, end)
            else:
                end = _next_log(chunk, position)
                in_log = end < len(chunk)
                piece = chunk[position:end]
            if piece:
                yield piece
            position = end
    if in_log:
        raise InputError(f"{path} is cut short: it ends in the middle of a container's log.")


def _next_log(chunk: str, position: int) -> int:
    if chunk.startswith(_LOG_START, position):
        return position
    return chunk.find("\n" + _LOG_START, position) + 1 or len(chunk)
