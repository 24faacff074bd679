"""What a run's metrics say."""

import re

import pytest

from plugins.plugin_utils._report.metrics import exposition
from plugins.plugin_utils._report.results import Results
from tests.lab.binaries import CHECKOUT
from tests.reporting import FAILED, carried_out, registered, results, tainted, uneven


def run(role="rebalance", **steps):
    return Results.read({"role": role, "host": "prod", **steps})


def values(text, dry_run="false"):
    """By the name and the values of the metric's own labels."""
    lines = re.findall(rf'^evenkeel_(\w+)\{{dry_run="{dry_run}",cluster="prod",role="\w+"(.*)\}} (.*)', text, re.M)
    return {" ".join([name, *re.findall('"(.*?)"', labels)]): float(value) for name, labels, value in lines}


def test_a_run_tells_what_it_did_and_what_it_left(tmp_path):
    steps = registered(tainted(), tmp_path) | {"rebalanced": carried_out(tmp_path, holds=2, stopped="limit")}
    steps["rebalanced"]["moves"][0] |= {"method": "surge", "outcome": "rolled_back"}
    found = Results.read(steps | {"started": 100})
    summary, severities = found.rebalance["summary"], [finding["severity"] for finding in found.audit["findings"]]

    assert values(exposition(found)) == {
        "last_run_timestamp_seconds": round(found.now, 3),
        "last_success_timestamp_seconds": round(found.now, 3),
        "last_run_duration_seconds": round(found.now - 100, 3),
        "last_run_outcome limit": 1,
        "last_run_success": 1,
        "moves evict moved": 1,
        "moves surge rolled_back": 1,
        "holds": 2,
        "problems_left": 1,
        "imbalance_points before": summary["before"]["imbalance"],
        "imbalance_points after": summary["after"]["imbalance"],
        **{f"findings {severity}": severities.count(severity) for severity in ("critical", "warning", "info")},
    }


def test_a_larger_cluster_has_no_more_series_and_every_planned_move_counts(tmp_path):
    small, large = (results(uneven(nodes), tmp_path, max_rows=2) for nodes in (10, 100))

    found = values(exposition(large), dry_run="true")

    assert found.keys() == values(exposition(small), dry_run="true").keys()
    assert found["moves evict planned"] + found["moves unlisted planned"] == large.rebalance["summary"]["moves"] > 20


@pytest.mark.parametrize("outcome", ["failed", "busy"])
def test_a_run_that_did_not_get_to_look_keeps_the_holds_and_the_last_success(tmp_path, outcome):
    first = exposition(run(rebalanced=carried_out(tmp_path, holds=1)))
    busy = carried_out(tmp_path, stopped="busy") | {"moves": []}
    busy["summary"] |= {"before": None, "after": None}

    second = values(exposition(run(rebalanced=busy if outcome == "busy" else FAILED), first))

    assert second["last_success_timestamp_seconds"] == values(first)["last_success_timestamp_seconds"]
    assert (second["holds"], second["last_run_success"], second["moves evict moved"]) == (1, 0, 0)
    assert [name for name in second if "outcome" in name] == [f"last_run_outcome {outcome}"]


def test_a_dry_run_or_one_that_only_audits_leaves_the_real_series_alone(tmp_path):
    real, steps = exposition(run(rebalanced=carried_out(tmp_path, holds=1))), registered(tainted(), tmp_path)

    for dry in (run(planned=steps["planned"]), run(audited=steps["audited"]), run(planned=FAILED, check_mode=True)):
        assert values(exposition(dry, real)) == values(real)
    assert values(exposition(run("audit", audited=steps["audited"], check_mode=True)))["last_run_success"] == 1


def test_a_real_run_that_fails_after_its_plan_has_moved_nothing(tmp_path):
    found = values(exposition(run(planned=registered(tainted(), tmp_path)["planned"], reviewed=FAILED)))

    assert (found["last_run_success"], found["moves evict moved"]) == (0, 0)
    assert not {"moves evict planned", "imbalance_points after"} & found.keys()


def test_nothing_damaged_or_of_another_cluster_is_carried_over():
    ours = 'evenkeel_holds{dry_run="false",cluster="prod",role="rebalance"}'
    earlier = [f"{ours} 3", f"{ours} 3", f"{ours} x", ours[:-5], f"{ours.replace('prod', 'test')} 4", "up 1", "\0"]

    lines = exposition(run(rebalanced=FAILED), "\n".join(earlier)).splitlines()

    assert [line for line in lines if line in earlier] == [f"{ours} 3"]


def test_the_manual_lists_the_metrics_of_every_role(tmp_path):
    runs = [
        Results.read(registered(tainted(), tmp_path)),
        run("rightsize", resized={"summary": {"stopped": None, "outcomes": {"skipped": 2}}}),
        run("maintenance", cordoned=["a"], drained=[{"method": "stop", "outcome": "moved"}]),
    ]
    table = (CHECKOUT / "docs/schedule.md").read_text().partition("| After `evenkeel_`")[2].partition("\n\n")[0]

    written = {name for found in runs for name in re.findall(r"# TYPE evenkeel_(\w+)", exposition(found))}

    assert written == {name for cell in re.findall(r"^\| (.*?) \|", table, re.M) for name in re.findall(r"\w+", cell)}
    assert values(exposition(runs[1]))["rightsized_workloads skipped"] == 2
    assert values(exposition(runs[2]))["moves stop moved"] == 1
