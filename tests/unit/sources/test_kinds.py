"""The decoder, the example accounts and the manual agree with the one list of kinds."""

from pathlib import Path

import yaml

from plugins.module_utils._engine.api.resources import RESOURCES
from plugins.module_utils._engine.cluster.decoding import _DECODERS
from plugins.module_utils._engine.cluster.workload import KNOWN_OWNERS
from plugins.module_utils._engine.sources.kinds import DUMP_COMMAND, KINDS, TO_SURGE

CHECKOUT = Path(__file__).parents[3]


def granted(file, verb):
    roles = [role for role in yaml.safe_load_all((CHECKOUT / file).read_text()) if role["kind"] == "ClusterRole"]
    rules = [rule for role in roles for rule in role["rules"] if verb in rule["verbs"]]
    resources = {(group, name) for rule in rules for group in rule["apiGroups"] for name in rule["resources"]}
    return {kind for kind in KINDS if (RESOURCES[kind].group, RESOURCES[kind].plural) in resources}


def test_the_kinds_that_are_read_are_those_that_can_be_decoded():
    assert {"Pod", "Deployment", *KNOWN_OWNERS, *_DECODERS} == KINDS


def test_the_example_accounts_may_list_every_kind_and_watch_those_that_a_run_watches():
    assert granted("examples/rbac/reader.yml", "list") == KINDS
    assert granted("examples/rbac/rebalancer.yml", "watch") == TO_SURGE.listed - TO_SURGE.unwatched


def test_the_manual_dumps_every_kind():
    assert DUMP_COMMAND in (CHECKOUT / "docs/connecting.md").read_text()
