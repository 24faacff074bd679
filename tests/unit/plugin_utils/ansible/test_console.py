"""Our plugins leave the program that loads them as it was."""

import subprocess
import sys

from tests.lab.binaries import CHECKOUT

LOAD_EVERY_PLUGIN = """
import importlib, pathlib, sys
from ansible.utils.display import Display

def state():
    return dict(vars(Display())), dict(vars(Display)), sys.stdout, sys.stdout.line_buffering, sys.stdout.write_through

before = state()
for path in [*pathlib.Path().glob("plugins/action/*.py"), *pathlib.Path().glob("plugins/filter/*.py")]:
    importlib.import_module(".".join(path.with_suffix("").parts))
print("plugins.plugin_utils._ansible.console" in sys.modules, state() == before)
"""


def test_loading_the_plugins_changes_neither_ansibles_display_nor_standard_output(tmp_path):
    env = {"HOME": tmp_path, "LC_ALL": "C.UTF-8"}

    printed = subprocess.check_output([sys.executable, "-c", LOAD_EVERY_PLUGIN], cwd=CHECKOUT, env=env, text=True)

    assert printed == "True True\n"
