"""What people write by hand has a limit on its values, however it is given."""

import json

import pytest

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.config.scheduler_config import read_scheduler_config
from plugins.module_utils._engine.documents.reader import MAX_CONFIG_VALUES, MAX_SIZE
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.policy.reading import read_policy

HUGE = {"profiles": [0] * MAX_CONFIG_VALUES}
POLICY = {"kind": "DeschedulerPolicy", "profiles": [{"plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}]}
HALF = json.dumps({"kind": "DeschedulerPolicy", "profiles": [0] * (MAX_CONFIG_VALUES // 2)})


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda path: read_policy(None, str(path)), id="policy_file"),
        pytest.param(lambda path: read_policy(path.read_text(), None), id="policy as text"),
        pytest.param(lambda path: read_policy(HUGE, None), id="policy as a mapping"),
        pytest.param(lambda path: read_policy({"data": {"a": HALF, "b": HALF}}, None), id="texts in a ConfigMap"),
        pytest.param(lambda path: read_scheduler_config(str(path)), id="scheduler_config"),
        pytest.param(lambda path: connect({"kubeconfig": str(path)}), id="kubeconfig"),
        pytest.param(lambda path: connect({"kubeconfig": path.read_text()}), id="kubeconfig as text"),
    ],
)
def test_too_many_values_are_refused(tmp_path, read):
    (path := tmp_path / "huge.json").write_text(json.dumps(HUGE))
    with pytest.raises(InputError, match="more than 100,000 values"):
        read(path)


def test_a_policy_is_still_found_among_megabytes_of_other_manifests(tmp_path):
    others = [{"kind": "ConfigMap", "data": {"dashboard": "x" * 2000}}] * 1000
    (path := tmp_path / "rendered.json").write_text(json.dumps([*others, POLICY]))
    assert [strategy.name for strategy in read_policy(None, str(path)).strategies] == ["RemoveDuplicates"]


def test_a_huge_token_file_is_refused(tmp_path):
    (path := tmp_path / "token").write_text("x" * (MAX_SIZE + 1))
    kubeconfig = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "a", "user": {"tokenFile": str(path)}}],
    }
    with pytest.raises(InputError, match="token is larger than 16 MiB"):
        connect({"kubeconfig": kubeconfig})
