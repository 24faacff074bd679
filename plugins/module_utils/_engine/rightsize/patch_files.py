"""One patch file for each workload, for kustomize and for kubectl patch."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..api.resources import RESOURCES
from ..cluster.pod import Ref
from ..cluster.selectors import Raw
from ..documents.whole import read_file
from ..documents.yaml_writer import to_yaml
from ..errors import InputError
from ..sizing.patches import Patch, check_limits, read_patch, strategic_merge
from .outcome import WorkloadOutcome

_LONGEST_STEM = 200


def write_patches(folder: str, patches: Sequence[Patch], *, check_mode: bool) -> list[WorkloadOutcome]:
    """A file keeps the values that its patch does not set: once they are deployed, the audit no longer names them."""
    planned = [_plan(Path(folder).absolute(), patch) for patch in patches]
    for outcome, text in planned:
        outcome.kind = "unchanged" if not outcome.changed else "planned" if check_mode else "written"
        if outcome.kind == "written":
            _replace(Path(str(outcome.file)), text)
    return [outcome for outcome, _ in planned]


def _plan(folder: Path, patch: Patch) -> tuple[WorkloadOutcome, str]:
    ref, path = patch.ref, folder / _file_name(patch.ref)
    try:
        earlier = _read(path)
        stored = read_patch(ref, {"spec": earlier.get("spec")}) if earlier else Patch(ref, {})
        values = stored.values | patch.values
        check_limits(values)
    except (InputError, OSError) as error:
        raise InputError(f"output_dir: cannot add to {path}: {str(error).rstrip('.')}. Mend or remove it.") from None
    after = {setting: quantity for setting, quantity in patch.values.items() if stored.values.get(setting) != quantity}
    spec = strategic_merge(ref.kind, values, patch.order or stored.order)
    document = {
        "apiVersion": RESOURCES[ref.kind].group_version,
        "kind": ref.kind,
        "metadata": {"name": ref.name, "namespace": ref.namespace},
        **earlier,  # People fit the metadata to their base.
        **spec,
    }
    before = {setting: stored.values.get(setting) for setting in after}
    changed = spec != strategic_merge(ref.kind, stored.values, stored.order)
    outcome = WorkloadOutcome(ref, before=before, after=after, file=str(path), changed=changed)
    if not patch.set_in:
        return outcome, to_yaml(document)
    outcome.reason = f"Set these in {patch.set_in}."
    # Escaped, so that no name can end the comment.
    return outcome, f"# {outcome.reason.encode('unicode_escape').decode()}\n{to_yaml(document)}"


def _file_name(ref: Ref) -> str:
    """The names were checked to be Kubernetes' own, which hold neither a slash nor an underscore."""
    stem = f"{ref.namespace}_{ref.kind.lower()}_{ref.name}"
    if len(stem) > _LONGEST_STEM:
        stem = f"{stem[:_LONGEST_STEM]}_{hashlib.sha256(stem.encode()).hexdigest()[:12]}"
    return f"{stem}.yaml"


def _read(path: Path) -> Raw:
    if path.is_symlink() or not path.exists():
        return {}
    documents = read_file(str(path))
    if len(documents) != 1 or not isinstance(documents[0], Mapping):
        raise InputError("it does not hold one patch")
    return documents[0]


def _replace(path: Path, text: str) -> None:
    """By renaming, which leaves no half-written file, and replaces a link instead of following it."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"output_dir: cannot write {path}: {error.strerror}.") from None
