"""The guard around third-party imports, which happen where they are needed so that a run pays only for those."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import InputError


@contextmanager
def requiring(distribution: str) -> Iterator[None]:
    """Turn a failed import into an error that names the interpreter: usually the library is in another one."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"The Python library {distribution} cannot be imported by {sys.executable} ({error}). Install it with "
            f"'{sys.executable} -m pip install {distribution}', or set ansible_python_interpreter to a Python "
            "that has it."
        ) from None
