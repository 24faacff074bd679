import pytest

from plugins.module_utils._engine.execution import cancellation
from plugins.module_utils._engine.planning.plan import Halt


def test_a_playbook_that_entered_a_container_has_no_parent_and_is_alive(monkeypatch):
    parents = {700: 0}
    monkeypatch.setattr(cancellation, "_ansible_ancestors", lambda: [700])
    monkeypatch.setattr(cancellation, "_parent_of", parents.get)
    watch = cancellation.Cancellation()
    watch.check()
    del parents[700]
    with pytest.raises(Halt, match="cancelled"):
        watch.check()
