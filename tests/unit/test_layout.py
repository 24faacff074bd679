"""The engine's imports point one way."""

import ast
from pathlib import Path

import pytest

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
    "audit",
    "rebalance",
    "drain",
    "maintenance",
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
