"""The removal of the lab's cgroups, on plain folders that behave as those of version 1 do."""

import errno
import shutil
from pathlib import Path

from tests.lab.containers import cgroups


def test_a_frozen_container_is_thawed_though_another_hierarchy_comes_first(tmp_path, monkeypatch):
    trees = [cgroups.Hierarchy(tmp_path / name, name, tmp_path / name) for name in ("cpu", "freezer")]
    monkeypatch.setattr(cgroups, "hierarchies", lambda: trees)
    cgroup = cgroups.Cgroup("node")
    for folder in cgroup.folders:
        (folder / "pod").mkdir(parents=True)
    (state := tmp_path / "freezer/node/pod/freezer.state").write_text("FROZEN")

    def rmdir(folder):
        if state.exists() and state.read_text() == "FROZEN":
            raise OSError(errno.EBUSY, "It has a process")
        shutil.rmtree(folder)

    monkeypatch.setattr(Path, "rmdir", rmdir)
    cgroup.remove()

    assert not any(folder.exists() for folder in cgroup.folders)
