"""Role variables, which may be any text that `-e name=value` or a survey gives, as module options."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from ansible.errors import AnsibleFilterError


def options(groups: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """What is blank is left out, so that the module's default holds."""
    given = {name: value for group in groups for name, value in group.items() if not blank(value)}
    for name, value in given.items():
        if isinstance(value, str) and re.fullmatch(r"\{\S*:", value):
            raise AnsibleFilterError(
                f"The value of {name} is cut short, since -e name=value ends at the first space. "
                """Give the whole variable as JSON: -e '{"variable": {"key": "value"}}'"""
            )
    read = {name: _READERS[name](value) if name in _READERS else value for name, value in given.items()}
    return {name: value for name, value in read.items() if not blank(value)}


def blank(value: object) -> bool:
    """An empty mapping is not blank: as an approved plan, it must not come to mean that anything may move."""
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def words(value: Any) -> list[str]:
    """From a list, or from text such as `a, b`, `["a", "b"]` or one word a line."""
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else "" if value is None else str(value)
    return [word for word in re.findall(r"""[^\s,\[\]"']+""", text) if word != "-"]


def absolute(path: object) -> str:
    """Left alone, Ansible would start a relative path at the playbook, which is inside the collection."""
    text = str(path).strip()
    return text if text.startswith(("~", "$")) else str(Path(text).absolute())


def on_controller(path: object) -> str:
    """For a file that we open ourselves, where no module expands `~` and variables."""
    return str(Path(os.path.expandvars(str(path).strip())).expanduser().absolute())


def is_path(value: object) -> bool:
    """As opposed to a document, which may be a mapping or text."""
    return isinstance(value, str) and not blank(value) and not re.search(r"\n|: |\{", value.strip())


def _path_or_document(value: Any) -> Any:
    return absolute(value) if is_path(value) else value


def _mapping(value: Any) -> Any:
    """Text that is no YAML mapping stays, for the module to read as `cpu=20,memory=30` or to refuse."""
    if not isinstance(value, str):
        return value
    try:
        parsed = yaml.safe_load(str(value))
    except yaml.YAMLError:
        return value
    return parsed if isinstance(parsed, dict) else value


_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("namespaces", "exclude_namespaces", "strategies", "checks", "allow_downtime_for"), words),
    **dict.fromkeys(("thresholds", "target_thresholds", "prometheus", "sizing", "approved_plan", "evictor"), _mapping),
    **dict.fromkeys(("snapshot", "output_dir", "policy_file"), absolute),
    "scheduler_config": _path_or_document,
}
