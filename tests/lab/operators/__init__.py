"""Stand-ins for operators, modelled on their source. No real operator runs. See docs/lab.md."""

from .cloudnative_pg import CloudNativePG
from .eck import Elasticsearch
from .jobs import Job
from .kruise import KruiseDaemonSet
from .kubevirt import VirtualMachine
from .longhorn import Longhorn
from .manager import operate
from .rook import Rook
from .runners import Runners
from .strimzi import Kafka
from .unknown import UnknownOperator
from .zalando import Zalando

__all__ = [
    "CloudNativePG",
    "Elasticsearch",
    "Job",
    "Kafka",
    "KruiseDaemonSet",
    "Longhorn",
    "Rook",
    "Runners",
    "UnknownOperator",
    "VirtualMachine",
    "Zalando",
    "operate",
]
