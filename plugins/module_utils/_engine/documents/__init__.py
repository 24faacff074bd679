"""YAML and JSON as people save them."""

from .objects import NotKubernetesError, stream_objects
from .whole import parse_text, read_file

__all__ = ["NotKubernetesError", "parse_text", "read_file", "stream_objects"]
