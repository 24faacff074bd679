"""Each kind of advice is followed, and must give what it promised."""

import re
import shlex

import pytest
import yaml

from plugins.module_utils._engine.rebalance.command import deschedule
from tests.builder import Cluster, timestamp
from tests.lab.ansible_runs import Ansible
from tests.lab.everyday import one_empty_node
from tests.policies import TAINTS, options, policy
from tests.unit.planning.test_chains import fragmented

SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
SENTENCE = re.compile(r"With (.*?), (?:(\d+) more pods?|a different set of (\d+) pods?) can move(.*?)\.(?: |$)")


@pytest.fixture
def dry_run(tmp_path):
    def run(c, **given):
        # A dump's time is that of its newest timestamp, which in a real one is a node's heartbeat.
        node = next(raw for raw in c.objects if raw["kind"] == "Node")
        node["status"]["conditions"][0]["lastHeartbeatTime"] = timestamp(c.now)
        snapshot = str(c.dump(tmp_path / "cluster.json"))
        return deschedule(options(snapshot=snapshot, max_rows=0, **given), check_mode=True)

    return run


def follow(dry_run, c, **given):
    """Takes the options from each sentence as an operator would, and checks its promise. Returns those options."""
    first, advised = dry_run(c, **given), []
    for switches, more, instead, promise in SENTENCE.findall(first["summary"]["message"]):
        advised.append(yaml.safe_load(switches.replace(" and ", "\n")))
        assert advised[-1] == first["summary"]["advice"][len(advised) - 1]["options"]
        result = dry_run(c, **given | advised[-1])
        summary = result["summary"]
        assert summary["moves"] == (int(instead) if instead else first["summary"]["moves"] + int(more))
        assert ("without downtime" in promise) == (not any(move["downtime"] for move in result["moves"]))
        was, now = (run["after"]["imbalance"] for run in (first["summary"], summary))
        truths = [
            f"the problems left fall from {first['summary']['unresolved']} to {summary['unresolved']}",
            f"the imbalance falls from {was:g} to {now:g} points",
            "no problem is left" if not summary["unresolved"] else None,
            "every node ends within the band" if not summary["after"]["over"] + summary["after"]["under"] else None,
        ]
        assert promise.partition(", and ")[2] in truths
    return advised


def lopsided(add):
    """One node holds eight workloads, and the other none."""
    c = Cluster()
    c.nodes("full", "empty", cpu="10")
    for number in range(8):
        add(c, f"app-{number}")
    return c


def plain(c, name):
    c.deployment(name, on={"full": 2}, cpu="500m")


def with_scratch(c, name):
    c.deployment(name, on={"full": 2}, cpu="500m", spec=SCRATCH)


def with_disks(c, name):
    c.statefulset(name, on={"full": 2}, cpu="500m", claim="data")


def single(c, name):
    c.deployment(name, on={"full": 1}, cpu="1")


def single_with_scratch(c, name):
    c.deployment(name, on={"full": 1}, cpu="1", spec=SCRATCH)


def frozen(c, name):
    plain(c, name)
    c.budget(name, min_available="100%")


def recreated(c, name):
    c.deployment(name, on={"full": 1}, cpu="1", strategy="Recreate")


def lone_database(c, name):
    c.statefulset(name, on={"full": 1}, cpu="1", claim="data")


BAND = {"strategies": ["LowNodeUtilization"]}
WITHIN = "and every node ends within the band."


@pytest.mark.parametrize(
    ("add", "given", "expected"),
    [
        (single, {}, f"With surge: true, 3 more pods can move without downtime, {WITHIN}"),
        (frozen, {}, f"With surge: true, 6 more pods can move without downtime, {WITHIN}"),
        (single_with_scratch, {}, '{"evictLocalStoragePods": true} and surge: true, 3 more pods can move without'),
        (recreated, {"surge": True}, "With allow_downtime: true, 3 more pods"),
        (plain, {"max_evictions": 2}, f"With max_evictions: 6, 4 more pods can move without downtime, {WITHIN}"),
        (
            with_scratch,
            {},
            f'With evictor: {{"evictLocalStoragePods": true}}, 6 more pods can move without downtime, {WITHIN} '
            "The cost: 6 pods would lose the contents of an emptyDir or a hostPath.",
        ),
        (
            with_scratch,
            {"evictor": {"podProtections": {"extraEnabled": ["PodsWithResourceClaims"]}}},
            '{"extraEnabled": ["PodsWithResourceClaims"], "defaultDisabled": ["PodsWithLocalStorage"]}}, 6 more pods',
        ),
        (
            with_disks,
            {"evictor": {"minReplicas": 2}},
            f'{{"minReplicas": 2, "ignorePvcPods": false}}, 6 more pods can move without downtime, {WITHIN} '
            "The cost: 6 pods would wait for a volume to be attached to the new node.",
        ),
        (
            recreated,
            {},
            f"With allow_downtime: true, 3 more pods can move, {WITHIN} "
            "The cost: 3 pods would be interrupted, as a single replica, an only endpoint or a running Job.",
        ),
        (
            with_scratch,
            {"evictor": {"ignorePvcPods": True, "podProtections": {"extraEnabled": []}}},
            '{"extraEnabled": []}, "evictLocalStoragePods": true}, 6 more pods',
        ),
        (lone_database, {}, 'With evictor: {"ignorePvcPods": false} and allow_downtime: true, 3 more pods can move,'),
    ],
)
def test_advice_gives_what_it_promises(dry_run, add, given, expected):
    assert expected in dry_run(lopsided(add), **BAND, **given)["summary"]["message"]
    assert len(follow(dry_run, lopsided(add), **BAND, **given)) == 1


def test_a_switch_without_downtime_comes_first_although_the_other_helps_more(dry_run):
    c = lopsided(recreated)
    with_scratch(c, "cache")
    lifted = {"evictor": {"evictLocalStoragePods": True}}
    assert follow(dry_run, c, **BAND) == [lifted, lifted | {"allow_downtime": True}]


def test_advice_raises_max_evictions_where_its_switch_would_run_into_that(dry_run):
    assert follow(dry_run, lopsided(recreated), max_evictions=2) == [{"allow_downtime": True, "max_evictions": 3}]


def test_make_room_is_advised_for_a_pod_that_must_leave_and_fits_nowhere(dry_run):
    assert dry_run(fragmented(), policy=TAINTS)["msg"].endswith(
        "With make_room: true, 2 more pods can move without downtime, and no problem is left. "
        "The cost: 1 pod would move only to make room for another."
    )
    assert follow(dry_run, fragmented(), policy=TAINTS) == [{"make_room": True}]


def test_advice_that_only_lessens_the_imbalance_says_how_far(dry_run):
    c = Cluster()
    c.nodes("full", "empty", cpu="10")
    c.pod("ballast", "full", cpu="6")
    single(c, "one")
    single(c, "two")

    assert "and the imbalance falls from 40 to 20 points." in dry_run(c)["msg"]
    assert follow(dry_run, c) == [{"surge": True}]


def test_advice_that_mends_only_some_problems_says_how_many(dry_run):
    c = Cluster()
    c.node("full", taints=["retired:NoSchedule"])
    c.node("empty")
    c.pod("bare", "full")
    single(c, "app")

    assert "and the problems left fall from 2 to 1." in dry_run(c, policy=TAINTS)["msg"]
    assert follow(dry_run, c, policy=TAINTS) == [{"surge": True}]


def test_advice_that_takes_fewer_moves_does_not_promise_more(dry_run):
    c = Cluster()
    c.nodes("full", "empty", cpu="10")
    c.pod("ballast", "full", cpu="3")
    c.deployment("large", on={"full": 1}, cpu="3", priority=-1)
    c.deployment("small", on={"full": 4}, cpu="100m")

    assert "With surge: true, a different set of 1 pod can move" in dry_run(c, **BAND)["msg"]
    assert follow(dry_run, c, **BAND) == [{"surge": True}]


def test_the_playbook_prints_the_advice_as_arguments_that_it_takes(tmp_path):
    dump = lopsided(single_with_scratch).dump(tmp_path / "cluster.json")

    def play(*arguments):
        given = ("--check", "-e", f"rebalance_snapshot={dump}", *arguments)
        return Ansible(tmp_path, kubeconfig=None).playbook("rebalance.yml", *given).output

    advice = re.search(r"\nWith .*, 3 more pods can move .*\n  Add to the command: (.*)", play())

    assert "Would move 3 pods, 3 by surge.\n" in play(*shlex.split(advice[1]))


def test_advice_works_under_an_explicit_policy(dry_run):
    given = {"policy": policy(RemoveDuplicates={})}
    assert "and no problem is left" in dry_run(lopsided(with_scratch), **given)["msg"]
    assert follow(dry_run, lopsided(with_scratch), **given) == [{"evictor": {"evictLocalStoragePods": True}}]


@pytest.mark.parametrize("seed", range(3))
def test_advice_works_on_an_everyday_cluster(dry_run, seed):
    assert follow(dry_run, one_empty_node(seed)) == [{"surge": True}]


@pytest.mark.parametrize(
    ("add", "given"),
    [
        (lambda c, name: c.deployment(name, on={"full": 1}, cpu="1", spec={"nodeName": "full"}), {}),
        (recreated, {"approved_plan": {"moves": []}}),
        (plain, {"policy": policy(top={"maxNoOfPodsToEvictTotal": 1}, RemoveDuplicates={})}),
    ],
    ids=["the pods are pinned", "a plan was approved", "the limit is the policy's"],
)
def test_no_switch_is_advised_that_would_not_help(dry_run, add, given):
    summary = dry_run(lopsided(add), **given)["summary"]
    assert summary["unresolved"]
    assert "can move" not in summary["message"].replace("Nothing can be moved", "")


def test_no_switch_is_advised_for_load_that_will_pass(dry_run):
    c = Cluster()
    c.nodes("a", "b", cpu="10")
    c.deployment("web", on={"a": 7, "b": 3}, cpu="1")
    c.deployment("cache", on={"a": 1, "b": 1}, cpu="500m", spec=SCRATCH, priority=-1)
    c.job("report", on={"a": 1}, cpu="2", age=5)
    assert dry_run(c, **BAND)["msg"] == "Would evict 1 pod. 1 problem left."


def test_the_result_describes_the_run_and_not_the_plans_behind_its_advice(dry_run):
    result = dry_run(lopsided(recreated))
    assert "allow_downtime: true" in result["msg"]
    assert [(node["before"]["pods"], node["after"]["pods"]) for node in result["nodes"]] == [(8, 8), (0, 0)]
