"""What can go wrong with a pod on its node."""

from collections.abc import Callable
from dataclasses import dataclass

from .pods import node_of, workload_of


@dataclass(kw_only=True)
class Trouble:
    """Strikes the pods that meet all that is given, until it is lifted. `when` is a predicate on the raw pod.

    Where two of one kind strike a pod, the later one holds. A pod that was loaded, or is Ready already, is affected
    only when it stops, and by `crash(existing=True)`.
    """

    workload: str | None = None
    node: str | None = None
    namespace: str | None = None
    when: Callable[[dict], bool] | None = None
    lifted: bool = False

    def lift(self):
        self.lifted = True

    def strikes(self, pod):
        return (
            not self.lifted
            and self.node in (None, node_of(pod))
            and self.namespace in (None, pod["metadata"]["namespace"])
            and (self.workload is None or self.workload == workload_of(pod))
            and (self.when is None or self.when(pod))
        )


@dataclass
class SlowStart(Trouble):
    """The containers run for this long before the pod is Ready."""

    seconds: float


@dataclass
class SlowStop(Trouble):
    """The pod is terminating for this long, whatever its grace period."""

    seconds: float


@dataclass
class FailedStart(Trouble):
    """The containers wait for this reason, and never run."""

    reason: str


@dataclass
class Rejection(Trouble):
    """The kubelet does not admit the pod, which is Failed at once for this reason."""

    reason: str


@dataclass
class HeldInInit(Trouble):
    """The first init container runs and does not end."""


@dataclass
class Crash(Trouble):
    """The first container ends `after` seconds of being Ready, and is restarted after `back_off` seconds, if ever."""

    after: float
    reason: str
    restarts: int
    back_off: float | None
