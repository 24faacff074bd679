import os
import shutil

import pytest

from plugins.module_utils._engine.live.cancellation import Cancellation
from plugins.module_utils._engine.planning.plan import Halt


def test_a_playbook_that_entered_a_container_has_no_parent_and_is_alive(tmp_path):
    for pid, parent, command in ((os.getpid(), 9_000_000, "python"), (9_000_000, 0, "python\0ansible-playbook")):
        (tmp_path / str(pid)).mkdir()
        (tmp_path / f"{pid}/stat").write_text(f"{pid} (python) S {parent} 0")
        (tmp_path / f"{pid}/cmdline").write_text(command)
    cancellation = Cancellation(tmp_path)
    cancellation.check()

    shutil.rmtree(tmp_path / "9000000")

    with pytest.raises(Halt, match="cancelled"):
        cancellation.check()
