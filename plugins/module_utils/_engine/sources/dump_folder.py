"""The files in a folder of dumps, and what can be told about one that cannot be read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ..api.resources import RESOURCES
from ..documents.text import open_text
from ..errors import InputError
from .kinds import KINDS, METRICS_KINDS

NEEDED_KINDS = frozenset({*KINDS, *METRICS_KINDS})

_SUFFIXES = (".json", ".yaml", ".yml")
_CLUSTER_WIDE = ("Node", "Namespace", "PersistentVolume", "PriorityClass", "CSINode")
_SHORT_NAMES = {"pvc": "PersistentVolumeClaim", "pv": "PersistentVolume", "pdb": "PodDisruptionBudget"}
_KIND_BY_NAME = {
    **{name: kind for kind in KINDS for name in (kind.lower(), RESOURCES[kind].plural)},
    **{name + ending: kind for name, kind in _SHORT_NAMES.items() for ending in ("", "s")},
}
_HEAD = 64 * 1024
_KUBERNETES_KEY = re.compile(r"""^(- )?(apiVersion|items):|"(apiVersion|items)"\s*:""", re.MULTILINE)
_YAML_KIND = re.compile(r"""kind: ["']?(\w+)["']?\s*\n""")
# In what the API server writes, a list's kind comes before anything is nested.
_JSON_KIND = re.compile(r'\A\s*\{[^{\[]*"kind"\s*:\s*"(\w+)"')
_ANY_KIND = re.compile(r'kind"?: *"?(\w+)')


@dataclass(frozen=True, slots=True)
class DumpFile:
    """A JSON or YAML file in a folder of dumps."""

    path: str
    stem: str  # its name in lower case, without the suffix, hyphens and underscores
    folder: str  # the same for the folder that holds it, unless that is the one that was given

    @property
    def implied_kind(self) -> str:
        """Older support bundles leave out the kind, and keep nodes in nodes.json and pods in pods/NAMESPACE.json."""
        own, shared = _KIND_BY_NAME.get(self.stem, ""), _KIND_BY_NAME.get(self.folder, "")
        return shared if shared and shared not in _CLUSTER_WIDE else own if own in _CLUSTER_WIDE else ""

    @property
    def failed_listing(self) -> str | None:
        """The kind that a support bundle could not collect, if this is its note of that, such as pods-errors.json."""
        return _KIND_BY_NAME.get(self.stem.removesuffix("errors")) if self.stem.endswith("errors") else None

    def may_be_needed(self) -> bool:
        """Whether a file that cannot be read may hold a kind that we need. In doubt, it does."""
        with open_text(self.path, errors="ignore") as file:  # The names of kinds are ASCII.
            head = file.read(_HEAD)
            file.seek(0)
            declared = {match[1] for line in file if (match := _YAML_KIND.match(line))}
        declared.update(_JSON_KIND.findall(head))
        if "{{" in head and not re.search(r"resourceVersion|\buid\b", head):
            return False  # It is a template.
        if any(kind.removesuffix("List") in NEEDED_KINDS for kind in declared):
            return True
        if declared and "List" not in declared:
            return False
        if self.stem in _KIND_BY_NAME or self.folder in _KIND_BY_NAME:
            return True
        # A list that is named after what it begins with, such as events.json, holds nothing else.
        plurals = {kind.lower() + ending for kind in _ANY_KIND.findall(head) for ending in ("s", "es")}
        return plurals.isdisjoint((self.stem, self.folder)) and _starts_like_kubernetes(head)


def _starts_like_kubernetes(head: str) -> bool:
    start = "".join(head[:100].split())
    is_cut_early = any(opening.startswith(start) for opening in ('{"apiVersion":', '{"kind":"'))
    return is_cut_early or bool(re.match(r'\{"kind":"(\w*$|List")', start) or _KUBERNETES_KEY.search(head))


def dump_files(folder: str) -> Iterator[DumpFile]:
    """At any depth, in the order of their names."""

    def refuse(error: OSError) -> NoReturn:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        # Hidden entries are the leavings of editors, of macOS and of mounted ConfigMaps.
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names)):
            if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
                yield DumpFile(str(path), _plain(path.stem), "" if parent == folder else _plain(path.parent.name))


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name.lower())
