import codecs
import json
import re
from pathlib import Path

import pytest
import yaml

from plugins.module_utils._engine.config.scheduler_config import read_scheduler_config
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.policy.default import DEFAULT_POLICY
from plugins.module_utils._engine.policy.reading import read_policy, select
from tests.unit.policies import THRESHOLDS, noted, read, refusal, v1alpha1, v1alpha2

POLICY = v1alpha2({"maxNoOfPodsToEvictTotal": 7}, LowNodeUtilization=THRESHOLDS, RemoveFailedPods={})
TEXT = yaml.safe_dump(POLICY)
BODY = {key: value for key, value in POLICY.items() if key not in ("apiVersion", "kind")}
ACCOUNT = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "descheduler"}}
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"run.sh": "a: [ b", "any-name": TEXT}}
MANUAL = "".join((Path(__file__).parents[3] / "docs" / page).read_text() for page in ("policies.md", "platforms.md"))
EXAMPLES = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.parametrize(
    "form",
    [
        TEXT,
        json.dumps(POLICY),
        BODY,
        CONFIG_MAP,
        yaml.safe_dump_all([ACCOUNT, None, CONFIG_MAP]),
        {"apiVersion": "v1", "kind": "List", "items": [ACCOUNT, CONFIG_MAP]},
        {"deschedulerPolicy": BODY},
        {"descheduler": {"deschedulerPolicy": BODY}},
        {"kind": "HelmRelease", "spec": {"values": {"deschedulerPolicy": BODY}}},
        re.sub(r"(: )(\d+)\n", r'\1"\2"\n', TEXT),
    ],
)
def test_every_form_reads_alike(form):
    assert read(form) == read(POLICY)


@pytest.mark.parametrize(("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"", "utf-16")])
def test_files_read_alike_however_they_were_saved(tmp_path, mark, encoding):
    path = tmp_path / "policy.yaml"
    path.write_bytes(mark + f"# 负载 политика\n{TEXT}".replace("\n", "\r\n").encode(encoding))
    assert read_policy(None, str(path)) == read(POLICY)


def test_helm_values_of_2020_are_v1alpha1_and_their_own_kind_is_not_the_policys():
    strategies = v1alpha1(RemoveDuplicates=None)["strategies"]
    values = {"kind": "CronJob", "schedule": "* * * * *", "deschedulerPolicy": {"strategies": strategies}}
    assert [strategy.name for strategy in read(values).strategies] == ["RemoveDuplicates"]
    assert noted(values) == ["kind, schedule"]
    stated = values | {"deschedulerPolicyAPIVersion": "descheduler/v1alpha2"}
    assert "deschedulerPolicy.strategies: does not belong here" in refusal(stated)


@pytest.mark.parametrize(
    ("options", "dry"), [({"dry-run": True}, True), ({"dry-run": None}, True), ({"dry-run": False}, False), ({}, False)]
)
def test_a_chart_that_runs_dry_stays_dry(options, dry):
    assert {strategy.dry_run for strategy in read({"cmdOptions": options, "deschedulerPolicy": BODY}).strategies} == {
        dry
    }


def test_no_policy_is_the_default_and_an_empty_file_is_not(tmp_path):
    assert read_policy(None, None) is DEFAULT_POLICY
    (path := tmp_path / "policy.yaml").write_text("# to do\n---\n")
    for name in (str(path), ""):
        with pytest.raises(InputError, match="is empty"):
            read_policy(None, name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "policy is empty"),
        (" \n", "policy is empty"),
        ({}, "policy is empty"),
        ({"deschedulerPolicy": {}}, "deschedulerPolicy: must be a mapping that holds the policy"),
        ({"kind": "DeschedulerPolicy"}, "needs profiles"),
        ({"profils": []}, "profils: unknown key; did you mean profiles?"),
        ("files/policy.yaml", "use policy_file"),
        (ACCOUNT, "ServiceAccount is not a policy"),
        (POLICY | {"kind": "DeschedulerPolcy"}, "did you mean DeschedulerPolicy?"),
        (POLICY | {"apiVersion": "descheduler/v1"}, "apiVersion: 'descheduler/v1' is unknown"),
        ({"kind": "ConfigMap", "data": {}}, "holds no policy"),
        (yaml.safe_dump_all([POLICY, CONFIG_MAP]), "more than one policy"),
        (TEXT + "maxNoOfPodsToEvictTotal: 9\n", "maxNoOfPodsToEvictTotal"),
        (CONFIG_MAP | {"data": {"p.yaml": TEXT + "dryRun: true"}}, "ConfigMap key p.yaml: dryRun: does not belong"),
        (CONFIG_MAP | {"data": {"p.yaml": TEXT + "a: ["}}, "ConfigMap key p.yaml"),
    ],
)
def test_what_is_no_policy_is_refused(source, message):
    assert message in refusal(source)


def names(policy):
    return [strategy.name for strategy in policy.strategies]


def test_select_keeps_only_the_named_strategies():
    policy = read(POLICY)
    assert select(policy, None) is policy
    assert names(select(policy, ["RemoveFailedPods"])) == ["RemoveFailedPods"]


def test_select_adds_to_the_default_what_needs_no_arguments():
    policy = select(
        DEFAULT_POLICY, ["MakeRoomForPendingPods", "RemoveDuplicates", "RemoveFailedPods", "RemoveFailedPods"]
    )
    assert names(policy) == ["RemoveDuplicates", "MakeRoomForPendingPods", "RemoveFailedPods"]
    assert policy.profiles[0].evictor == DEFAULT_POLICY.profiles[0].evictor


@pytest.mark.parametrize(
    ("source", "wanted", "message"),
    [
        (None, ["RemoveDuplicate"], "did you mean RemoveDuplicates?"),
        (None, ["PodLifeTime"], "the default policy does not enable PodLifeTime"),
        (None, [], "strategies is empty"),
        (POLICY, ["MakeRoomForPendingPods"], "the policy does not enable MakeRoomForPendingPods"),
    ],
)
def test_select_refuses(source, wanted, message):
    assert message in refusal(wanted, lambda wanted: select(read(source), wanted))


def test_the_manuals_examples_are_read():
    *policies, scheduler = EXAMPLES
    assert [names(read(example)) for example in policies] == [
        ["RemoveDuplicates", "LowNodeUtilization"],
        ["PodLifeTime"],
        ["LowNodeLoad"],
        ["RemoveFailedPods"],
    ]
    assert read_scheduler_config(scheduler)["default-scheduler"].scoring == "MostAllocated"
