import pytest

from plugins.module_utils._engine.rebalance.command import deschedule
from tests.policies import koordinator, options, policy
from tests.reporting import tainted


@pytest.mark.parametrize(("selector", "moves"), [("pool=web", 0), ("!pool", 2)])
def test_a_policy_whose_node_selector_matches_no_node_says_so(tmp_path, selector, moves):
    chosen = policy(top={"nodeSelector": selector}, RemovePodsViolatingNodeTaints={})

    result = deschedule(options(snapshot=str(tainted().dump(tmp_path / "dump.json")), policy=chosen), check_mode=True)

    said = [warning for warning in result["warnings"] if "the policy leaves it nothing to do" in warning]
    assert (result["summary"]["moves"], len(said)) == (moves, not moves)
    assert all("none has the label pool" in warning for warning in said)


def test_only_the_profile_whose_node_selector_matches_no_node_is_said_to_have_nothing_to_do(tmp_path):
    chosen = koordinator()
    working = {"name": "all", "plugins": {"deschedule": {"enabled": [{"name": "RemovePodsViolatingNodeTaints"}]}}}
    chosen["profiles"] = [working | {"name": "web", "nodeSelector": {"matchLabels": {"pool": "web"}}}, working]

    result = deschedule(options(snapshot=str(tainted().dump(tmp_path / "dump.json")), policy=chosen), check_mode=True)

    [said] = [warning for warning in result["warnings"] if "nothing to do" in warning]
    assert said.startswith("The nodeSelector of the profile web leaves it nothing to do: no node matches")
    assert result["summary"]["moves"]
