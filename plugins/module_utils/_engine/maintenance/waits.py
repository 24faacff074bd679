"""The waits of a pass: until a batch may go down, and until it is back. Each says what it is waiting for."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from ..api.client import Api
from ..cluster.decoding import Decoder
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..errors import ClusterError, EvenkeelWarning
from ..live.heartbeats import Heartbeats
from ..planning.guards import Guards
from ..rules.groups import STATIC_POD
from ..rules.reasons import Reason, Refusal
from ..sources.kinds import GROUP_KINDS, VOLUME_KINDS
from ..sources.listing import list_kind
from ..wording import some
from .alerts import Alerts
from .gate import Gate
from .node_state import Baseline, forget_command
from .recovery import missing_on_node, missing_replacements

# In seconds.
_POLL = 1.0
_SILENCE = 15.0
# On a large cluster, we pause for this many times as long as it took to read it.
_REST = 3


def read_groups(api: Api, kinds: Iterable[str] = (*GROUP_KINDS, "Namespace"), into: Snapshot | None = None) -> Snapshot:
    """By default, all that groups are made of and that holds a team's wishes, in a new snapshot."""
    snapshot = Snapshot(0) if into is None else into
    decoder = Decoder(with_manifests=False)
    for kind in kinds:
        snapshot.now = api.clock.now()
        snapshot.kinds.add(kind)
        for item in list_kind(api, decoder, kind)[0]:
            snapshot.put(item)
    return snapshot


@dataclass
class Waits:
    """The waits of one step. They read the cluster anew each time, so they hold after a kill or another's step."""

    api: Api
    guards: Guards
    timeout: float
    progress: Callable[[str], None]
    waited: float = 0  # the seconds that all of them have taken

    def until_quiet(self, alerts: Alerts, meanwhile: str) -> None:
        self._until(alerts.causes, meanwhile)

    def until_spared(self, nodes: list[str], stays: Callable[[Pod], bool], meanwhile: str) -> None:
        """Before the drain. `meanwhile` tells in what state a failure leaves the nodes."""

        def look() -> list[str]:
            found = Gate(read_groups(self.api), self.guards, stays, self.timeout).obstacles(nodes)
            # An operator may be waiting for the cordon.
            return _awaited([each for each in found if each.reason is not Reason.OPERATOR], nodes, meanwhile)

        self._until(look, meanwhile)

    def until_safe(self, nodes: list[str]) -> Snapshot:
        """Just before the tasks, when the nodes that we rely on must also prove to be alive. Returns what it saw."""
        heartbeats, meanwhile = self._heartbeats(), f"Your tasks were not run. {_still_cordoned(nodes)}"
        snapshot = Snapshot(0)

        def look() -> list[str]:
            nonlocal snapshot, heartbeats
            snapshot = read_groups(self.api)
            gate = Gate(snapshot, self.guards, lambda pod: True, self.timeout)
            if obstacles := _awaited(gate.obstacles(nodes), nodes, meanwhile):
                heartbeats = self._heartbeats()  # only those count that come after the wait
                return obstacles
            return _silences(heartbeats, snapshot, sorted(gate.relies_on(nodes)))

        self._until(look, meanwhile)
        # Only its volume tells whether a claim stands for a hostPath.
        has_claims = any(pod.claims for name in nodes for pod in snapshot.nodes[name].pods.values())
        return read_groups(self.api, VOLUME_KINDS if has_claims else (), into=snapshot)

    def until_back(self, nodes: Mapping[str, Baseline]) -> None:
        heartbeats = self._heartbeats()

        def look() -> list[str]:
            # The nodes alone are quick to read, and may be away for minutes.
            if silences := _silences(heartbeats, read_groups(self.api, ["Node"]), nodes):
                return silences
            snapshot = read_groups(self.api)
            return _silences(heartbeats, snapshot, nodes) or [
                cause
                for name, before in nodes.items()
                for cause in missing_on_node(snapshot, name, before, self.guards.min_ready_seconds)
            ]

        static = [name for name, before in nodes.items() if any(ref.kind == STATIC_POD for ref in before.awaited)]
        cure = f" Have your tasks removed a static pod for good? {forget_command(static[0])}" if static else ""
        self._until(look, _still_cordoned(nodes) + cure)

    def until_replaced(self, nodes: Mapping[str, Baseline]) -> None:
        """After the uncordon."""

        def look() -> list[str]:
            snapshot = read_groups(self.api)
            return [
                cause
                for each in nodes.items()
                for cause in missing_replacements(snapshot, *each, self.guards.min_ready_seconds)
            ]

        if names := [name for name, before in nodes.items() if any(ref.kind != STATIC_POD for ref in before.awaited)]:
            cure = f"Is that as it should be? {forget_command(' '.join(names))}"
            self._until(look, f"Uncordoned, but not marked as done: {', '.join(nodes)}. {cure}")

    def _heartbeats(self) -> Heartbeats:
        return Heartbeats(self.api, self.api.clock, lambda text: warnings.warn(text, EvenkeelWarning, stacklevel=1))

    def _until(self, look: Callable[[], list[str]], meanwhile: str) -> None:
        clock = self.api.clock
        deadline, said, said_at = clock.monotonic() + self.timeout, "", 0.0
        while True:
            began = clock.monotonic()
            try:
                causes, pause = look(), max(_POLL, _REST * (clock.monotonic() - began))
            except _Refused:
                raise
            except ClusterError as error:
                # The API server may run on one of these nodes. While it starts, it also answers 401 and 403.
                causes, pause = [f"we cannot read the cluster ({str(error).rstrip('.')})"], _POLL
            if not causes:
                return
            text, now = some(causes, "; "), clock.monotonic()
            if now >= deadline:
                raise ClusterError(f"After {self.timeout:g}s, {text}. {meanwhile}")
            if text != said or now - said_at >= _SILENCE:
                self.progress(f"Waiting, since {text}.")
                said, said_at = text, now
            clock.sleep(min(pause, deadline - now))
            self.waited += clock.monotonic() - began


class _Refused(ClusterError):
    """Waiting cannot help."""


def _awaited(obstacles: list[Refusal], nodes: Collection[str], meanwhile: str) -> list[str]:
    if lines := [f"  - {obstacle.detail}." for obstacle in obstacles if not obstacle.passes]:
        first = f"{', '.join(nodes)} cannot go down, because of the pods that stay. {meanwhile}"
        raise _Refused("\n".join([first, *lines]))
    return [obstacle.detail for obstacle in obstacles]


def _silences(heartbeats: Heartbeats, snapshot: Snapshot, names: Iterable[str]) -> list[str]:
    return list(filter(None, (heartbeats.silence(snapshot.nodes[name]) for name in names)))


def _still_cordoned(nodes: Iterable[str]) -> str:
    return f"Still cordoned: {', '.join(nodes)}."
