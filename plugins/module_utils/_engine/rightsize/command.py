"""What k8s_rightsize returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..api.clock import Clock
from ..api.connection import connect
from ..live.session import Session
from ..planning.plan import Halt
from ..sizing.patches import Values
from ..wording import count, some
from .options import RightsizeOptions
from .outcome import WorkloadOutcome, sentence
from .patch_files import write_patches
from .run import RightsizingRun

Row = dict[str, Any]

_WORDS = {"not_started": "not started", "skipped": "left alone"}


def rightsize(
    params: Mapping[str, Any],
    *,
    check_mode: bool,
    with_diff: bool = False,
    progress: Callable[[str], None] = lambda line: None,
    clock: Clock | None = None,
) -> Row:
    options = RightsizeOptions.read(params)
    if options.output_dir:
        outcomes = write_patches(options.output_dir, options.patches, check_mode=check_mode)
        return _result(outcomes, None, with_diff=with_diff) | {"server": None}
    api = connect(params)
    warnings: list[str] = []
    session = Session(
        api, clock or Clock(), options.lock_namespace, dry=check_mode, warn=warnings.append, progress=progress
    )
    run = RightsizingRun(session, options)
    run.run()
    result = _result(list(run.outcomes.values()), run.halt, with_diff=with_diff)
    return result | {"server": api.server, "warnings": list(dict.fromkeys(warnings + result["warnings"]))}


def _result(outcomes: Sequence[WorkloadOutcome], halt: Halt | None, *, with_diff: bool) -> Row:
    counts = Counter(outcome.kind for outcome in outcomes)
    tally = ", ".join(f"{number} {_WORDS.get(kind, kind)}" for kind, number in counts.items())
    message = f"{count(len(outcomes), 'workload')}: {tally}."
    if not outcomes:
        message = "Nothing to do: no row has a patch. The audit's summary.sizing.message says why."
    warnings = _side_effects(outcomes)
    if skipped := [outcome for outcome in outcomes if outcome.kind == "skipped"]:
        warnings.append(f"Left alone: {some((f'{each.name}: {each.reason}' for each in skipped), ' ')}")
    failed = bool(halt and halt.stopped in ("not_ready", "error"))
    if halt:
        # A stop for pods that are not Ready comes with whole sentences.
        message += f" Stopped ({halt.stopped}): {halt if halt.stopped == 'not_ready' else sentence(str(halt))}"
        warnings += [] if failed else [f"The run stopped: {halt}."]
    result = {
        "changed": any(outcome.changed for outcome in outcomes),
        "failed": failed,
        "msg": message,
        "summary": {"message": message, "outcomes": dict(counts), "stopped": halt and halt.stopped},
        "workloads": [_row(outcome) for outcome in outcomes],
        "warnings": warnings,
    }
    return result | ({"diff": _diff(outcomes)} if with_diff else {})


def _side_effects(outcomes: Sequence[WorkloadOutcome]) -> list[str]:
    """One warning for each kind, however many workloads it concerns."""
    patched, warnings = [each for each in outcomes if each.kind in ("planned", "patched")], []
    if of_helm := [each for each in patched if each.helm_release is not None]:
        named = some(each.name + (f" (release {each.helm_release})" if each.helm_release else "") for each in of_helm)
        warnings.append(
            f"Helm installed {count(len(of_helm), 'workload')}, so the next helm upgrade may undo the change: {named}. "
            "Put the new values into each release's values too. The audit's suggested_resources are ready to paste."
        )
    if autoscaled := [each.name for each in patched if each.autoscaled]:
        warnings.append(
            "A HorizontalPodAutoscaler scales on a request that changes, so the number of replicas may change too: "
            f"{some(autoscaled)}."
        )
    return warnings


def _row(outcome: WorkloadOutcome) -> Row:
    return {
        "namespace": outcome.ref.namespace,
        "workload": str(outcome.ref),
        "outcome": outcome.kind,
        "reason": outcome.reason,
        "changes": [
            {
                "container": setting.container,
                "field": f"{setting.side}.{setting.resource}",
                "before": outcome.before.get(setting),
                "after": quantity,
            }
            for setting, quantity in outcome.after.items()
        ],
        "file": outcome.file,
    }


def _diff(outcomes: Sequence[WorkloadOutcome]) -> dict[str, str]:
    def lines(outcome: WorkloadOutcome, values: Values) -> str:
        return "".join(f"{outcome.name} {setting}: {quantity}\n" for setting, quantity in values.items() if quantity)

    # A patch that failed and was undone has left no difference.
    lasting = [each for each in outcomes if each.changed and each.kind != "failed" and not each.undone]
    return {
        "before": "".join(lines(each, each.before) for each in lasting),
        "after": "".join(lines(each, each.after) for each in lasting),
    }
