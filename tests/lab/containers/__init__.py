"""A cluster with real kubelets, containers and traffic, in namespaces and cgroups of its own. See docs/lab.md."""

from .apps import app, nginx
from .host import UnfitHost, check_host
from .images import Image
from .lab import NODES, ContainerLab

__all__ = ["NODES", "ContainerLab", "Image", "UnfitHost", "app", "check_host", "nginx"]
