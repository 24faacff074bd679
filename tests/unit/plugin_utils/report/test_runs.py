"""The history of dated reports, and the trend that is drawn from it."""

import re

import pytest

from plugins.module_utils._report_folder import ReportFolder
from plugins.plugin_utils._report.formats import content
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._report.runs import RunFigures, read_figures
from tests.reporting import FAILED, HOSTILE


def night(path, day, keep=3, series="rebalance"):
    """Return the days of the earlier runs that its report would show."""
    folder, time = ReportFolder(path, series, "rebalance.prom", keep), f"2026-03-{day:02}T02:30:00Z"
    earlier = read_figures(folder.earlier_figures())
    folder.write({"rebalance.html": f"day {day}", "rebalance.prom": ""}, time, RunFigures(time, "finished", day).text())
    return [run.moves for run in earlier]


def test_the_history_is_bounded_and_the_latest_report_stays_where_it_was(tmp_path):
    shown = [night(tmp_path, day) for day in range(1, 6)]

    assert shown == [[], [1], [1, 2], [2, 3], [3, 4]]
    assert (tmp_path / "rebalance.html").read_text() == "day 5"
    assert sorted(path.read_text() for path in tmp_path.glob("history/*/*.html")) == ["day 3", "day 4", "day 5"]
    # The node exporter refuses a series that it finds twice.
    assert list(tmp_path.rglob("*.prom")) == [tmp_path / "rebalance.prom"]


def test_only_dated_reports_of_the_same_kind_of_run_are_deleted_and_none_without_a_history(tmp_path):
    night(tmp_path, 1)
    (tmp_path / "history/rebalance-2026-01-01T000000Z-incident").mkdir()
    before = set(tmp_path.glob("history/*"))

    night(tmp_path, 2, keep=0)
    for day in (3, 4):
        night(tmp_path, day, keep=1, series="rebalance-check")

    assert set(tmp_path.glob("history/*")) == before | {tmp_path / "history/rebalance-check-2026-03-04T023000Z"}


def test_a_file_is_replaced_whole_and_keeps_its_mode(tmp_path):
    night(tmp_path, 1)
    (latest := tmp_path / "rebalance.html").chmod(0o640)

    with latest.open() as reader:
        night(tmp_path, 2)
        assert reader.read() == "day 1"

    assert (latest.read_text(), latest.stat().st_mode & 0o777) == ("day 2", 0o640)
    assert not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize(
    "damage",
    [b"", b"[]", b"\xff{", b"[" * 10**5, b'{"time": 1}', b'{"time": "", "outcome": "", "moves": NaN}'],
    ids=len,
)
def test_a_damaged_run_is_left_out_of_the_trend(tmp_path, damage):
    for day in (1, 2):
        night(tmp_path, day)
    min(tmp_path.glob("history/*/figures.json")).write_bytes(damage)

    assert night(tmp_path, 3) == [2]


def test_the_page_draws_each_run_to_scale_and_marks_those_that_failed():
    earlier = [RunFigures("monday", "finished", 8, 40, 10), RunFigures(HOSTILE, "limit", 2, 20, 20)]
    failed = Results.read({"role": "rebalance", "host": "prod", "rebalanced": FAILED})

    page = content(failed, "rebalance.html", earlier)

    runs = re.findall(r'<div class="run( failed)?".*?">(.*?)</div>', page)
    heights = [(bool(marked), re.findall(r"height:(\d+)%", bars)) for marked, bars in runs]
    assert heights[:3] == [(False, ["100", "25"]), (False, ["50", "50"]), (True, [])]
    assert heights[3:] == [(False, ["100"]), (False, ["25"]), (True, [])]
    assert "<img" not in page
    assert "| monday | finished | 8 | 40 -> 10 |" in content(failed, "rebalance.md", earlier)
    assert "History" not in content(failed, "rebalance.html")
