"""What the documentation says of options and defaults is what the code does."""

import importlib
import shutil

import pytest
import yaml

from plugins.module_utils._argument_specs import CONNECTION_SPEC
from tests.lab.binaries import CHECKOUT
from tests.user import User

# The other files only document an action plugin.
MODULES = sorted(path.stem for path in CHECKOUT.glob("plugins/modules/[a-z]*.py") if "def main(" in path.read_text())
WITHOUT_A_CLUSTER = {"private_report"}
ROLES = sorted(path.name for path in CHECKOUT.glob("roles/*"))


def documented(module):
    documentation = yaml.safe_load(module.DOCUMENTATION)
    options = {}
    for name in documentation.get("extends_documentation_fragment", ()):
        file, _, part = name.removeprefix("evenkeel.k8s.").partition(".")
        fragment = importlib.import_module(f"plugins.doc_fragments.{file}").ModuleDocFragment
        options |= yaml.safe_load(getattr(fragment, part.upper() or "DOCUMENTATION")).get("options", {})
    # What a module says of an option takes the place of what a fragment says, key by key.
    return options | {name: options.get(name, {}) | own for name, own in documentation["options"].items()}


def essentials(options, nested):
    return {
        name: {
            "type": option.get("type", "str"),
            "elements": option.get("elements"),
            "default": option.get("default"),
            "required": option.get("required", False),
            "choices": sorted(option.get("choices", ())),
            "aliases": sorted(option.get("aliases", ())),
            "options": essentials(option.get(nested, {}), nested),
        }
        for name, option in options.items()
    }


@pytest.mark.parametrize("name", MODULES)
def test_a_module_documents_its_argument_spec(name):
    module = importlib.import_module(f"plugins.modules.{name}")
    spec = module.ARGUMENT_SPEC if name in WITHOUT_A_CLUSTER else CONNECTION_SPEC | module.ARGUMENT_SPEC

    assert essentials(documented(module), "suboptions") == essentials(spec, "options")


@pytest.mark.parametrize("role", ROLES)
def test_a_role_documents_its_defaults(role):
    folder = CHECKOUT / "roles" / role
    defaults = yaml.safe_load((folder / "defaults/main.yml").read_text())
    options = yaml.safe_load((folder / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]

    assert defaults.keys() == options.keys()
    # The spec may leave out a default that is empty, or that depends on other variables.
    stated = {name: option["default"] for name, option in options.items() if "default" in option}
    fixed = {name for name, value in defaults.items() if value not in ("", []) and "{{" not in str(value)}
    assert stated == {name: defaults[name] for name in fixed | stated.keys()}


def test_antsibull_finds_no_fault(tmp_path):
    # It copies the folder that it is given, which in the checkout would take the virtual environment along.
    collection = tmp_path / "collection"
    for name in ("meta", "plugins", "roles"):
        shutil.copytree(CHECKOUT / name, collection / name)
    shutil.copy(CHECKOUT / "galaxy.yml", collection)

    User(tmp_path).run("antsibull-docs", "lint-collection-docs", "--plugin-docs", "--skip-rstcheck", collection)
