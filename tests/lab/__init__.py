"""A real Kubernetes control plane on loopback, for tests. See docs/lab.md."""

from .api import ApiError
from .lab import Lab
from .waiting import wait_until

__all__ = ["ApiError", "Lab", "wait_until"]
