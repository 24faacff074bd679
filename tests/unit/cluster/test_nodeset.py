"""Node sets, columns and the label indexes give the answers that looking at everything would."""

from dataclasses import replace
from random import Random

import pytest

from plugins.module_utils._engine.cluster.indexes import PodIndex, SelectorIndex
from plugins.module_utils._engine.cluster.node import Node
from plugins.module_utils._engine.cluster.nodeset import ANY, Column, Nodes, node_set
from plugins.module_utils._engine.cluster.selectors import Requirement, Selector
from plugins.module_utils._engine.cluster.taints import Taint
from tests.builder import Cluster
from tests.unit.planner_runs import snapshot_of

KEYS, VALUES, NAMESPACES = ("a", "b", "c"), ("", "1", "2", "10", "x"), ("default", "shop")


@pytest.fixture(params=range(4))
def random(request):
    return Random(request.param)


def labels(random):
    return {key: random.choice(VALUES) for key in random.sample(KEYS, random.randint(0, 3))}


def selector(random):
    def requirement():
        operator = random.choice(("In", "In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))
        count = {"In": random.randint(0, 3), "NotIn": 2, "Gt": 1, "Lt": 1}.get(operator, 0)
        return Requirement(random.choice(KEYS), operator, tuple(random.choices(VALUES, k=count)))

    return Selector(tuple(requirement() for _ in range(random.randint(0, 2))))


def test_selections_follow_nodes_that_join_change_and_leave(random):
    nodes, present = Nodes(), {}
    selectors, taint = [selector(random) for _ in range(15)], Taint("spot", "", "NoSchedule")
    for _ in range(150):
        name = f"n{random.randrange(70)}"
        if random.random() < 0.2:
            nodes.drop(name)
            present.pop(name, None)
        else:
            present[name] = Node(name, labels(random), (taint,) * random.randint(0, 1))
            nodes.put(present[name])

        for each in selectors:
            found = sorted(node.name for node in nodes.among(nodes.select(each)))
            assert found == sorted(name for name, node in present.items() if each.matches(node.labels))
        assert nodes.taints.get(taint, 0) == node_set(nodes[name] for name, node in present.items() if node.taints)


@pytest.mark.parametrize("among", [ANY, 0x5555_5555_5555_5555_55])
def test_a_column_follows_its_measure(random, among):
    def amount():
        return random.choice((-7, -1, 0, 1, 2, 255, 256, random.getrandbits(random.randint(1, 45))))

    nodes, values = Nodes(), {f"n{index}": amount() for index in range(70)}
    for name in list(values)[:40]:
        nodes.put(Node(name))
    column = Column(nodes, lambda node: values[node.name], among)
    for _ in range(200):
        name = random.choice(list(values))
        values[name] = amount()
        if name not in nodes:
            nodes.put(Node(name))
        else:
            random.choice((nodes.touch, nodes.touch, nodes.drop))(name)
        held = {node.bit: max(values[node.name], -1) for node in nodes.among(among)}

        for least in (-1, 0, amount(), values[name], values[name] + 1, 2**50):
            assert column.at_least(least) == sum(bit for bit, value in held.items() if value >= least)
        some = random.sample(list(held), 8)
        top = max(held[bit] for bit in some)
        assert column.highest(sum(some)) == sum(bit for bit in some if held[bit] == top)


def test_the_pod_index_finds_the_pods_that_a_selector_picks(random):
    c = Cluster()
    c.pod("mould")
    (mould,) = snapshot_of(c).pods.values()
    index, pods, selectors = PodIndex(), {}, [selector(random) for _ in range(12)]
    for _ in range(120):
        uid = str(random.randrange(50))
        if uid in pods:
            index.remove(pods.pop(uid))
        else:
            pods[uid] = replace(mould, uid=uid, namespace=random.choice(NAMESPACES), labels=labels(random))
            index.add(pods[uid])

        for each in selectors:
            scope = random.choice((*NAMESPACES, None))
            picked = [uid for uid, pod in pods.items() if scope in (None, pod.namespace) and each.matches(pod.labels)]
            assert sorted(pod.uid for pod in index.select(scope, each)) == sorted(picked)


def test_the_selector_index_finds_each_selector_that_picks_a_pod_once(random):
    index, entries = SelectorIndex(), []
    for item in range(120):
        entries.append((random.choice((*NAMESPACES, None)), selector(random), item))
        index.add(*entries[-1])
        index.add(*random.choice(entries))
        namespace, worn = random.choice(NAMESPACES), labels(random)

        picking = [item for scope, each, item in entries if scope in (None, namespace) and each.matches(worn)]
        assert sorted(item for _, item in index.matching(namespace, worn)) == picking
