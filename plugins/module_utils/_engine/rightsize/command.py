"""What k8s_rightsize returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..api.clock import Clock
from ..errors import InputError
from ..planning.plan import Halt
from ..sizing.patches import Values, read_patches, read_refs
from ..wording import count, some
from .outcome import WorkloadOutcome, sentence
from .patch_files import write_patches
from .run import RightsizingRun

Row = dict[str, Any]

_WORDS = {"not_started": "not started", "skipped": "left alone"}


def rightsize(
    options: Mapping[str, Any],
    *,
    check_mode: bool,
    with_diff: bool = False,
    progress: Callable[[str], None] = lambda line: None,
    clock: Clock | None = None,
) -> Row:
    _check(options)
    rows = options["workloads"]
    if options["output_dir"] is not None:
        outcomes = write_patches(options["output_dir"], read_patches(rows), check_mode=check_mode)
        return _result(outcomes, None, with_diff=with_diff) | {"server": None}
    refs, patches = (read_refs(rows), []) if options["restore"] else ([], read_patches(rows))
    run = RightsizingRun(options, check_mode, clock or Clock(), progress)
    if options["restore"]:
        run.restore(refs)
    else:
        run.apply(patches)
    result = _result(list(run.outcomes.values()), run.halt, with_diff=with_diff)
    return result | {"server": run.server, "warnings": list(dict.fromkeys(run.warnings + result["warnings"]))}


def _check(options: Mapping[str, Any]) -> None:
    times = (
        ("ready_timeout", options["ready_timeout"], 1),
        ("min_ready_seconds", options["min_ready_seconds"] or 0, 0),
    )
    for name, seconds, least in times:
        if seconds is None or seconds < least:
            raise InputError(f"{name} must be a number of seconds, at least {least}, not {seconds}.")
    if options["workloads"] is None:
        raise InputError("workloads must be a list of the rows that k8s_qos_audit returns as workloads.")
    if options["output_dir"] is not None and not options["output_dir"].strip():
        raise InputError("output_dir is empty. Name a folder, or leave the option out to patch the cluster.")
    if options["output_dir"] and options["restore"]:
        raise InputError("restore works on a cluster, so it cannot be used with output_dir.")


def _result(outcomes: Sequence[WorkloadOutcome], halt: Halt | None, *, with_diff: bool) -> Row:
    counts = Counter(outcome.verdict for outcome in outcomes)
    tally = ", ".join(f"{number} {_WORDS.get(verdict, verdict)}" for verdict, number in counts.items())
    message = f"{count(len(outcomes), 'workload')}: {tally}."
    if not outcomes:
        message = "Nothing to do: no row has a patch. The audit's summary.sizing.message says why."
    warnings = []
    if skipped := [outcome for outcome in outcomes if outcome.verdict == "skipped"]:
        warnings.append(f"Left alone: {some((f'{_name(each)}: {each.reason}' for each in skipped), ' ')}")
    failed = bool(halt and halt.stopped in ("not_ready", "error"))
    if halt:
        message += f" Stopped ({halt.stopped}): {sentence(str(halt))}"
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


def _name(outcome: WorkloadOutcome) -> str:
    return f"{outcome.ref.namespace}/{outcome.ref}"


def _row(outcome: WorkloadOutcome) -> Row:
    return {
        "namespace": outcome.ref.namespace,
        "workload": str(outcome.ref),
        "outcome": outcome.verdict,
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
        return "".join(f"{_name(outcome)} {setting}: {quantity}\n" for setting, quantity in values.items() if quantity)

    # A patch that failed and was undone has left no difference.
    lasting = [each for each in outcomes if each.changed and each.verdict != "failed" and not each.undone]
    return {
        "before": "".join(lines(each, each.before) for each in lasting),
        "after": "".join(lines(each, each.after) for each in lasting),
    }
