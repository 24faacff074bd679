"""The file that a dry run saves, and what a later run makes of it."""

import json
import re

import pytest
import yaml
from ansible.errors import AnsibleFilterError

from plugins.module_utils._engine.errors import InputError
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._roles.plans import plan_text
from plugins.plugin_utils._roles.settings import settings
from tests.releases.outputs import RELEASES
from tests.reporting import HOSTILE, registered, results, tainted

STORED = RELEASES / "1.0.0"


def approved(path):
    given = {"report_dir": "", "report_formats": [], "approved_plan": str(path)}
    return settings(given, "rebalance", "prod")["plan_options"]["approved_plan"]


@pytest.fixture
def moves_allowed_by(tmp_path):
    def plan(text, encoding="utf-8"):
        (tmp_path / "plan.yml").write_text(text, encoding=encoding)
        return len(results(tainted(), tmp_path, approved_plan=approved(tmp_path / "plan.yml")).rebalance["moves"])

    return plan


def test_a_person_can_read_the_plan_and_withhold_its_moves(tmp_path, moves_allowed_by):
    text = plan_text(results(tainted(), tmp_path))

    heading, first, second = re.split(r"(?m)^(?=- )", text)
    assert re.search(r"workload: Deployment/web\n.*from_node: old\n.*reason: .*retired", first, re.DOTALL)
    assert [moves_allowed_by(kept) for kept in (text, heading + second, heading)] == [2, 1, 0]
    assert moves_allowed_by(text.replace("\n", "\r\n"), "utf-16") == 2


def test_the_method_of_each_move_and_the_cluster_are_kept(tmp_path):
    steps = registered(tainted(), tmp_path)
    steps["planned"]["cluster"] = "1234"
    steps["planned"]["moves"][0]["method"], steps["planned"]["moves"][1]["method"] = "surge", "evict"
    (tmp_path / "plan.yml").write_text(plan_text(Results.read(steps)))

    plan = approved(tmp_path / "plan.yml")

    assert (plan["cluster"], [move["method"] for move in plan["moves"]]) == ("1234", ["surge", "evict"])


def saved(tmp_path, **given):
    (tmp_path / "plan.yml").write_text(plan_text(results(tainted(), tmp_path, **given)))
    return approved(tmp_path / "plan.yml")


def test_a_move_has_downtime_only_if_the_plan_showed_it(tmp_path):
    def downtime(plan):
        later = results(tainted(), tmp_path, allow_downtime=True, approved_plan=plan).rebalance
        return [move["workload"] for move in later["moves"] if move["downtime"]]

    assert downtime(saved(tmp_path, allow_downtime=True)) == ["Deployment/admin"]
    assert downtime(saved(tmp_path, allow_downtime=True, surge=True)) == []
    assert downtime({"moves": [{"namespace": "default", "workload": "Deployment/admin"}]}) == ["Deployment/admin"]


@pytest.fixture(params=["file", "option"])
def downtime_after(request, tmp_path):
    """Edits a plan that has one move with downtime, and returns the workloads that then go down."""

    def edit(line, new):
        text = plan_text(results(tainted(), tmp_path, allow_downtime=True))
        (tmp_path / "plan.yml").write_text(edited := re.sub(f"(?m)^{line}$", new, text, count=1))
        assert edited != text
        plan = approved(tmp_path / "plan.yml") if request.param == "file" else yaml.safe_load(edited)
        later = results(tainted(), tmp_path, allow_downtime=True, approved_plan=plan).rebalance
        return [move["workload"] for move in later["moves"] if move["downtime"]]

    return edit


@pytest.mark.parametrize(
    ("new", "granted"),
    [
        ('downtime: "true"', True),
        ("downtime: yes", True),
        ('downtime: "false"', False),
        ("downtime: no", False),
        ("downtime:", False),
        ("# downtime: true", False),
        ("downtime: true\n  outcome: refused", False),
    ],
)
def test_an_edited_move_is_read_as_it_was_meant(downtime_after, new, granted):
    assert downtime_after("  downtime: true", f"  {new}") == ["Deployment/admin"] * granted


@pytest.mark.parametrize(
    ("line", "new", "cause"),
    [
        ("  downtime: true", "  downtime: n", r"Deployment/admin\).downtime: must be true or false, not 'n'"),
        ("  downtime: true", "  downtime: 0", "must be true or false"),
        ("  downtime: true", "  downtme: false", "downtme: unknown key; did you mean downtime"),
        ("  downtime: true", "  downtime: true\n  approved: false", "approved: unknown key"),
        ("  method: evict", "  method: Surge", "did you mean surge"),
        ("  method: evict", "  metod: surge", "did you mean method"),
        ("moves:", "downtime: false\nmoves:", "each move has its own downtime"),
        ("moves:", "approved: false\nmoves:", "approved: has no effect in a saved plan"),
        ("cluster:.*", "clustr: '1234'", "did you mean cluster"),
        ("cluster:.*", "cluster: false", "cluster: must be text"),
    ],
)
def test_a_slip_in_editing_is_refused(downtime_after, line, new, cause):
    with pytest.raises((InputError, AnsibleFilterError), match=cause):
        downtime_after(line, new)


@pytest.mark.parametrize(("surge", "moves"), [(True, 3), (False, 2)])
def test_a_plan_with_surges_warns_a_run_that_cannot_make_them(tmp_path, surge, moves):
    later = results(tainted(), tmp_path, surge=surge, approved_plan=saved(tmp_path, surge=True)).rebalance

    assert len(later["moves"]) == moves
    assert any("Set surge: true" in warning for warning in later["warnings"]) != surge


def test_a_name_stays_text_in_the_file_and_is_no_template_once_read(tmp_path):
    text = plan_text(results(tainted(HOSTILE, HOSTILE), tmp_path))
    (tmp_path / "plan.yml").write_text(text)

    assert yaml.safe_load(text)["moves"][0]["from_node"] == HOSTILE
    assert all(line.isprintable() for line in text.split("\n"))
    assert "{{" not in json.dumps(approved(tmp_path / "plan.yml"))


@pytest.mark.parametrize("file", ["lab/plan.json", "output/stats.json", "output/prod/rebalance.json"])
def test_what_the_first_release_stored_is_a_plan(file):
    moves = approved(STORED / file)["moves"]

    assert [(move["namespace"], move["workload"]) for move in moves] == [("shop", "Deployment/web")] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "does not hold one plan"),
        ("{}", "does not hold one plan"),
        ("moves: []\n---\nmoves: []", "does not hold one plan"),
        ('{"host": "prod", "rebalance": null}', "does not hold one plan"),
        ("moves: all", "moves: must be a list"),
        ("moves:\n- namespace: shop", "moves.0.: needs workload"),
        ("evenkeel_plan: {staging: {moves: []}}", "no plan for prod, only for staging"),
        ((STORED / "lab/result.json").read_text(), "the result of a real run"),
        (None, "plan.yml"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_plan_never_comes_to_allow_everything(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "plan.yml").write_text(text)

    with pytest.raises(AnsibleFilterError, match=f"rebalance_approved_plan: .*{cause}"):
        approved(tmp_path / "plan.yml")


def test_saving_a_plan_without_check_mode_is_refused():
    given = {"report_dir": "", "report_formats": [], "save_plan": "plan.yml", "check_mode": False}

    with pytest.raises(AnsibleFilterError, match="needs --check"):
        settings(given, "rebalance", "prod")
