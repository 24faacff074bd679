"""One of the programs that load the cluster, run on the control plane's machine."""

import json
import secrets
import sys

from ..waiting import wait_until
from .apps import PROGRAMS

# A client stops by itself after this many seconds.
LONGEST = 900


class Client:
    """The program takes LONGEST, a file whose existence stops it, and its targets. It prints lines of JSON."""

    def __init__(self, machine, program, targets):
        log = machine.folder / f"client-{secrets.token_hex(4)}.log"
        self._stop_file, self._records, self._read = log.with_suffix(".stop"), [], 0
        command = [sys.executable, "-I", PROGRAMS / program, LONGEST, self._stop_file, *targets]
        self._process = machine.start(command, log)

    def __exit__(self, *_):
        self._check()
        self._stop_file.touch()
        if self._process.wait():
            raise RuntimeError(f"The client has failed:\n{self._process.output[-1000:]}")
        self.records()
        self._process = None

    def records(self):
        """What it has printed, by the time in `at`. They can still be read when the lab has ended."""
        if self._process:
            *lines, _unfinished = self._process.output[self._read :].split("\n")
            self._records = sorted([*self._records, *map(json.loads, lines)], key=lambda record: record["at"])
            self._read += sum(len(line) + 1 for line in lines)
        return self._records

    def wait_until(self, condition, what):
        wait_until(lambda: self._check() or condition(), what, 300, every=0.5)

    def _check(self):
        """A client that has stopped sees no failures, which must not pass for success."""
        if not self._process.running:
            raise RuntimeError(f"The client has ended early:\n{self._process.output[-1000:]}")
