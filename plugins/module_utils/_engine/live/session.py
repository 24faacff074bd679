"""What every job that changes a cluster needs: the Lease, cancellation, rights, the listing and the server's clock."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ..api.client import Api
from ..api.clock import Clock
from ..cluster.snapshot import Snapshot
from ..errors import ApiError, EvenkeelError
from ..planning.admission import Admission
from ..planning.plan import Halt
from .admission import DryRunReviewer
from .cancellation import Cancellation
from .lease import Lease
from .rights import Right, foresee, foresee_lease

# After this many seconds without a line of progress, one says what the job is waiting for.
_SILENCE = 15.0


class Session:
    """One job's connection to a cluster. A dry one reads the Lease and never takes it.

    Signals are noticed only inside `with session.cancellation`. Outside it they end the process at once.
    """

    def __init__(
        self,
        api: Api,
        clock: Clock,
        lock_namespace: str,
        *,
        dry: bool,
        warn: Callable[[str], None],
        progress: Callable[[str], None],
    ) -> None:
        clock.follow(api.clock)
        self.api, self.clock, self.dry, self.warn = api, clock, dry, warn
        self.cancellation = Cancellation()
        self.lease = Lease(api, lock_namespace, clock, self.pause)
        self.activity = ""  # what the job is doing, for a long silence
        self.waiting_for: Callable[[], str] = lambda: ""  # takes its place while it has something to say
        self._lock_namespace = lock_namespace
        self._progress = progress
        self._said_at = clock.monotonic()

    def say(self, line: str) -> None:
        """Tells the operator, and whoever looks at the Lease."""
        self._said_at = self.clock.monotonic()
        self.lease.show(line)
        self._progress(line)

    def interrupt(self) -> None:
        """Call it often during every wait. It raises Halt once the job is cancelled."""
        self.cancellation.check()
        if self.clock.monotonic() - self._said_at >= _SILENCE and (words := self.waiting_for() or self.activity):
            self.say(f"{words}.")

    def pause(self, seconds: float) -> None:
        deadline = self.clock.monotonic() + seconds
        while (left := deadline - self.clock.monotonic()) > 0:
            self.interrupt()
            self.clock.sleep(min(left, 0.1))
        self.interrupt()

    @contextmanager
    def locked(self, patience: float = 0) -> Iterator[None]:
        """Holds the Lease. It waits up to `patience` seconds for another job to end, and then raises Halt."""
        if self.dry:
            self._read_the_lease()
            yield
            return
        self._acquire(self.clock.monotonic() + patience)
        try:
            yield
        finally:
            try:
                self.lease.release()
            except EvenkeelError as error:
                self.warn(f"Could not release {self.lease}, so the next run will wait for it to lapse: {error}")

    def check_lock(self) -> None:
        """Call it before each change. It raises Halt if the job is cancelled or paused, or has lost the Lease."""
        if not self.dry:
            self.lease.renew()
            self.lease.check()
        self.interrupt()

    def admission(self, snapshot: Snapshot) -> Admission:
        """One that asks this cluster, by dry runs."""
        return Admission(snapshot, DryRunReviewer(self.api, snapshot, self.interrupt), self.warn)

    def foresee(self, rights: Iterable[Right], *, with_lease: bool = True) -> None:
        """Warns of what these credentials would not be allowed to do in a real run."""
        of_the_lease = foresee_lease(self.api, self._lock_namespace) if with_lease else []
        for warning in (*of_the_lease, *foresee(self.api, rights)):
            self.warn(warning)

    def _read_the_lease(self) -> None:
        try:
            self.lease.read()
        except ApiError as error:
            if error.status != 403:
                raise

    def _acquire(self, deadline: float) -> None:
        activity, self.activity = self.activity, f"Waiting for {self.lease}"
        while True:
            try:
                self.lease.acquire()
                break
            except Halt as halt:
                if halt.stopped != "busy" or self.clock.monotonic() >= deadline:
                    raise
                self.activity = f"Waiting, since {str(halt).rstrip('.')}"
            self.pause(0.5)
        self.activity = activity
