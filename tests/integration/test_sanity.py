"""Ansible's own checks of a collection."""

import shutil
import sys

from tests.lab.binaries import CHECKOUT
from tests.user import User

# ansible-test downloads an environment for each of these.
ONLINE = ("ansible-doc", "changelog", "import", "pep8", "pylint", "runtime-metadata", "validate-modules", "yamllint")


def test_the_sanity_tests_that_work_offline_pass(tmp_path):
    user = User(tmp_path)
    collection = user.install(user.build())
    shutil.copy(CHECKOUT / "galaxy.yml", collection)
    python = "{}.{}".format(*sys.version_info)
    skipped = [f"--skip-test={name}" for name in ONLINE]

    output = user.run("ansible-test", "sanity", "--local", "--python", python, *skipped, cwd=collection)

    assert f'Running sanity test "compile" on Python {python}' in output
