"""The engine's imports point one way."""

import ast
import re
from pathlib import Path

import pytest

from plugins.module_utils._engine.methods.table import METHODS

ENGINE = Path(__file__).parents[2] / "plugins/module_utils/_engine"
ORDER = (
    "errors",
    "wording",
    "libraries",
    "documents",
    "cluster",
    "scheduler",
    "rules",
    "config",
    "strategies",
    "policy",
    "planning",
    "api",
    "sources",
    "live",
    "methods",
    "results",
    "run",
    "utilization",
    "sizing",
    "rebalance",
    "drain",
    "maintenance",
    "audit",
    "what_if",
    "rightsize",
    "install",
)
OF_THE_WORLD = {"time", "socket", "ssl", "subprocess", "threading", "urllib3", "kubernetes"}
FILES = sorted(path.relative_to(ENGINE) for path in ENGINE.rglob("*.py") if path != ENGINE / "__init__.py")


def imports(path):
    """The engine's packages that a file imports, and the outside ones."""
    inside, outside = set(), set()
    for node in ast.walk(ast.parse((ENGINE / path).read_text())):
        if isinstance(node, ast.Import):
            outside |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level in (0, len(path.parts)):
            names = [node.module] if node.module else [alias.name for alias in node.names]
            (inside if node.level else outside).update(name.partition(".")[0] for name in names)
    return inside, outside


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_before_it(package):
    files = [path for path in FILES if Path(path.parts[0]).stem == package]
    assert files
    for path in files:
        inside, outside = imports(path)
        assert inside <= set(ORDER[: ORDER.index(package) + 1]), path
        assert "ansible" not in outside, path
        assert package in ("api", "sources", "live", "install") or not outside & OF_THE_WORLD, path


def test_every_package_has_its_place():
    assert {Path(path.parts[0]).stem for path in FILES} == set(ORDER)


@pytest.mark.parametrize("package", ["api", "sources"])
def test_what_talks_to_a_cluster_knows_no_planning(package):
    assert [path for path in FILES if path.parts[0] == package and "planning" in imports(path)[0]] == []


def lines(pattern, but=()):
    """The lines of source that match, outside these files."""
    texts = ((path, (ENGINE / path).read_text()) for path in FILES if str(path) not in but)
    return [f"{path}: {line.strip()}" for path, text in texts for line in text.splitlines() if re.search(pattern, line)]


def test_the_planner_is_imported_by_nothing_that_carries_out_a_move():
    assert [line for line in lines(r"\.planner import") if line.startswith(("live/", "methods/"))] == []


def test_only_the_state_of_a_run_writes_its_books():
    books = r"\b_?(plan|history|ledger)\.[\w.]+"
    writes = rf"{books}(\[.*\])? [|+-]?= |{books}\.(append|add|update|pop|setdefault|blame)\("
    assert lines(writes)
    # A remedy is played through on a copy of the ledger.
    assert lines(writes, but=["planning/state.py", "planning/play_through.py"]) == []


def test_nothing_branches_on_the_name_of_a_method_or_on_the_label_of_a_reason():
    assert lines(r"\.method(\.name)? (==|!=|in) |\.label (==|!=|in) |isinstance\(.*(Surge|Evict)") == []


def test_each_file_of_methods_has_one_row_in_their_table():
    files = {path.stem for path in FILES if path.parts[0] == "methods"} - {"__init__", "table"}
    assert sorted(method.name for method in METHODS) == sorted(files)


def test_the_unit_tests_lie_in_the_same_tree():
    folders = {path.parent.name for path in Path(__file__).parent.glob("*/test_*.py")}
    assert folders <= {*ORDER, "plugin_utils"}
