import gzip
import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from plugins.module_utils._engine.cluster.usage import METRICS_API
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.sources.dumps import read_snapshot
from tests.builder import Cluster, timestamp

THEN = 1_600_000_000


@pytest.fixture
def cluster():
    cluster = Cluster(now=THEN)
    cluster.nodes("a", "b")
    cluster.deployment("web", on={"a": 2, "b": 1})
    cluster.daemonset("proxy", on={"a": 1, "b": 1}, namespace="kube-system")
    cluster.budget("web", min_available=1)
    return cluster


@pytest.fixture
def read(tmp_path):
    def read_objects(objects):
        (tmp_path / "dump.json").write_text(json.dumps(objects))
        return read_snapshot(str(tmp_path / "dump.json"))

    return read_objects


def only(cluster, *kinds):
    return [raw for raw in cluster.objects if raw["kind"] in kinds]


def typed_list(cluster, kind, namespace=None):
    items = [raw for raw in only(cluster, kind) if raw["metadata"].get("namespace") == namespace]
    return {"kind": f"{kind}List", "items": [{k: v for k, v in raw.items() if k != "kind"} for raw in items]}


def cluster_info(cluster, folder, namespaces):
    (folder / "nodes.json").write_text(json.dumps(typed_list(cluster, "Node")))
    for namespace in namespaces:
        (folder / namespace / "web-1").mkdir(parents=True)
        (folder / namespace / "web-1/logs.txt").write_text("{ not JSON")
        for kind in ("Event", "ReplicationController", "DaemonSet", "Deployment", "ReplicaSet", "Pod"):
            (folder / namespace / f"{kind}.yaml").write_text(yaml.safe_dump(typed_list(cluster, kind, namespace)))
    return read_snapshot(str(folder))


def test_a_whole_dump_reads_without_warnings_in_any_order(cluster, read):
    for objects in (cluster.objects, cluster.objects[::-1], cluster.objects * 2):
        snapshot = read(objects)
        assert (len(snapshot.pods), snapshot.nodes["a"].requested["cpu"], snapshot.warnings) == (5, 300, [])
        assert {"Node", "Pod", "ReplicaSet", "PodDisruptionBudget"} <= snapshot.kinds
        assert "StatefulSet" not in snapshot.kinds


@pytest.mark.parametrize("kind", ["poddisruptionbudget", "PodDisruptionBudget "])
def test_a_misspelt_kind_does_not_lose_its_object(cluster, tmp_path, kind):
    file = cluster.dump(tmp_path / "dump.json")
    file.write_text(file.read_text().replace('"PodDisruptionBudget"', f'"{kind}"'))

    for path in (file, tmp_path):
        with pytest.raises(InputError, match="did you mean PodDisruptionBudget"):
            read_snapshot(str(path))


def test_nodes_and_pods_are_enough(cluster, read):
    owners, budgets = read(only(cluster, "Node", "Pod")).warnings
    assert "no DaemonSet, ReplicaSet objects" in owners
    assert "no PodDisruptionBudgets" in budgets


def test_nodes_and_a_listing_of_pods_are_needed(cluster, read):
    with pytest.raises(InputError, match="holds no nodes"):
        read(only(cluster, "Pod"))
    with pytest.raises(InputError, match="holds no listing of pods"):
        read(only(cluster, "Node"))
    assert not read([*only(cluster, "Node"), {"kind": "PodList", "items": []}]).pods


def test_a_cluster_info_folder_is_read(cluster, tmp_path):
    (tmp_path / "._nodes.json").write_bytes(b"\0\5\26\7")
    snapshot = cluster_info(cluster, tmp_path, ["default", "kube-system", "kube-public", "kube-node-lease"])
    assert (len(snapshot.pods), len(snapshot.warnings)) == (5, 1)


def test_a_cluster_info_dump_of_some_namespaces_is_partial(cluster, tmp_path):
    assert "only 2 of the namespaces" in cluster_info(cluster, tmp_path, ["default", "kube-system"]).warnings[-1]


def test_missing_pods_are_noticed(cluster, read):
    def without_pods_in(namespace, objects):
        return [raw for raw in objects if raw["kind"] != "Pod" or raw["metadata"]["namespace"] != namespace]

    assert "but no pods, in default" in read(without_pods_in("default", cluster.objects)).warnings[-1]
    assert "in the namespace default" in read(without_pods_in("kube-system", only(cluster, "Node", "Pod"))).warnings[-1]


def test_pods_on_unknown_nodes_are_noticed(cluster, read):
    cluster.pod("stray", on="gone")
    assert read(cluster.objects).warnings == ["Some pods run on nodes that are not in the snapshot: gone."]


def test_bytes_that_are_no_text_fail_a_folder_only_where_they_stand_for_what_we_need(cluster, tmp_path):
    (tmp_path / "cluster.json").write_text(json.dumps(cluster.objects))
    (tmp_path / "notes.yaml").write_bytes("author: René\n".encode("cp1252"))
    (tmp_path / "trace.json").write_bytes(gzip.compress(b"{}"))
    snapshot = read_snapshot(str(tmp_path))
    assert len(snapshot.pods) == 5
    (warning,) = snapshot.warnings
    assert "notes.yaml" in warning
    assert "trace.json" in warning
    (tmp_path / "trace.json").rename(tmp_path / "pods.json")
    with pytest.raises(InputError, match=r"pods\.json .*compressed"):
        read_snapshot(str(tmp_path))


def test_other_files_in_a_folder_are_skipped_but_a_damaged_dump_is_not(cluster, tmp_path):
    cluster.dump(tmp_path / "all.json")
    (tmp_path / "values.yml").write_text("replicas: 3")
    (tmp_path / "failed.json").touch()
    (warning,) = read_snapshot(str(tmp_path)).warnings
    assert "failed.json" in warning
    assert "values.yml" in warning
    (tmp_path / "more.yaml").write_text("apiVersion: v1\nitems:\n- apiVersion: v1\n")
    with pytest.raises(InputError, match=r"more\.yaml is cut short"):
        read_snapshot(str(tmp_path))


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return str(folder)


def bundle(cluster, listed=typed_list):
    return {
        "cluster-resources/nodes.json": listed(cluster, "Node"),
        **{f"cluster-resources/pods/{name}.json": listed(cluster, "Pod", name) for name in ("default", "kube-system")},
    }


EVENT = {"apiVersion": "v1", "involvedObject": {"kind": "Pod"}, "kind": "Event", "metadata": {"name": "a"}}
EVENTS = {"apiVersion": "v1", "items": [EVENT] * 3, "kind": "List"}
CLUTTER = {
    "cluster-resources/custom-resource-definitions.json": {"metadata": {}, "items": [{"metadata": {"name": "a"}}]},
    "cluster-resources/resources.json": [{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod"}]}],
    "cluster-resources/events/jobs.json": [{"metadata": {"name": "a"}, "involvedObject": {"kind": "Pod"}}],
    "cluster-resources/events/default.json": json.dumps({"kind": "EventList", "items": [EVENT] * 3})[:-30],
    "cluster-resources/secrets.json": {"kind": "SecretList", "metadata": {"continue": "a"}, "items": []},
    "events.json": json.dumps(EVENTS)[:-40],
    "events.yaml": yaml.safe_dump(EVENTS)[:-40],
    "analysis.json": '[{"name": "a", "severity": ***HIDDEN***}]',
    "app/log.json": '{"level": "info"}\nplain text\n',
    "notes.json": "to do: ask about node b: why?",
    "host/services.json": [{"Unit": "kubelet.service"}],
    "templates/deployment.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n",
    "stack.yaml": "Value: !Ref Cluster\n",
    "kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nimages: []\nimages: []\n",
}


def test_a_support_bundle_is_read_whatever_else_lies_in_it(cluster, tmp_path):
    snapshot = read_snapshot(save(tmp_path, bundle(cluster) | CLUTTER))
    assert (len(snapshot.pods), snapshot.kinds) == (5, {"Node", "Pod"})
    assert f"and {len(CLUTTER) - 3} more" in snapshot.warnings[0]


@pytest.mark.parametrize("shape", [lambda items: items, lambda items: {"metadata": {}, "items": items}])
def test_an_older_support_bundle_has_its_kinds_only_in_the_names_of_its_files(cluster, tmp_path, shape):
    files = bundle(cluster, lambda *which: shape(typed_list(*which)["items"]))
    snapshot = read_snapshot(save(tmp_path, files))
    assert (len(snapshot.pods), [node.name for node in snapshot.nodes]) == (5, ["a", "b"])


def test_a_support_bundle_that_failed_to_collect_pods_is_called_partial(cluster, tmp_path):
    files = bundle(cluster) | {"cluster-resources/pods-errors.json": {"shop": "pods is forbidden"}}
    assert "partial: it failed to collect Pod objects" in read_snapshot(save(tmp_path, files)).warnings[1]


@pytest.mark.parametrize("name", ["more.json", "pods/shop.json"])
@pytest.mark.parametrize("form", ["a typed list", "a List", "a List in YAML"])
def test_a_file_with_pods_fails_the_task_wherever_it_is_cut(cluster, tmp_path, name, form):
    mixed = {"apiVersion": "v1", "items": [EVENT, *only(cluster, "Pod")], "kind": "List"}
    forms = {"a typed list": typed_list(cluster, "Pod", "default"), "a List": mixed}
    text = json.dumps(forms[form], indent=4) if form in forms else yaml.safe_dump(mixed)
    save(tmp_path, bundle(cluster))
    # Without the colon after its first key, YAML is only a word.
    for end in (*range(1 if form in forms else len("apiVersion:"), 60), *range(60, len(text) - 1, 197)):
        with pytest.raises(InputError, match=name):
            read_snapshot(save(tmp_path, {name: text[:end]}))


@pytest.mark.parametrize("name", ["pods/shop.json", "pdb.yaml", "pod-disruption-budgets/shop.json"])
def test_a_file_that_is_damaged_beyond_recognition_goes_by_its_name(cluster, tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_snapshot(save(tmp_path, bundle(cluster) | {name: "\x1f\x8b\x08"}))


@pytest.mark.parametrize("slip", ["// from staging\n{}", "apiVersion:\xa0v1\n"])
def test_a_dump_that_an_editor_spoilt_is_not_skipped_as_foreign(cluster, tmp_path, slip):
    text = slip.format(json.dumps({"apiVersion": "v1", "kind": "List", "items": only(cluster, "Pod")}))
    with pytest.raises(InputError, match=r"more\.yaml.* Line 1 "):
        read_snapshot(save(tmp_path, bundle(cluster) | {"more.yaml": text}))


def test_of_two_pods_with_one_name_the_later_counts(cluster, read):
    old = cluster.pod("db-0", on="a")
    new = cluster.pod("db-0", on="b")
    old["metadata"]["resourceVersion"], new["metadata"]["resourceVersion"] = "9", "10"
    for objects in (cluster.objects, cluster.objects[::-1]):
        snapshot = read(objects)
        assert [pod.node for pod in snapshot.pods.values() if pod.name == "db-0"] == ["b"]
        assert "Pod db-0 came with more than one UID" in snapshot.warnings[0]


def test_a_namesake_kind_of_another_group_is_ignored(cluster, read):
    cluster.add({"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "a", "namespace": "x"}})
    assert read(cluster.objects[::-1]).nodes["a"].ready
    assert read(cluster.objects).nodes["a"].ready


def test_metrics_are_judged_against_the_dumps_own_time(cluster, read):
    for name, age in (("a", 0), ("b", 1200)):
        sample = {"metadata": {"name": name}, "timestamp": timestamp(THEN - age), "usage": {"cpu": "2"}}
        cluster.add({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "NodeMetrics", **sample})
    cluster.pod("leaving", on="a")["metadata"]["deletionTimestamp"] = timestamp(THEN + 3600)
    snapshot = read(cluster.objects)
    assert snapshot.now == THEN
    assert [snapshot.usage[METRICS_API].of_node(name, snapshot.now) for name in "ab"] == [{"cpu": 2000}, None]


def test_a_malformed_object_is_named(cluster, read):
    cluster.pod("odd", on="a", cpu="lots")
    with pytest.raises(InputError, match=r"dump\.json: cannot read the Pod odd: .*lots"):
        read(cluster.objects)


def test_a_misshapen_object_is_refused_or_costs_no_other_pod(cluster, read):
    chance, outcomes = random.Random(1), Counter()
    sample = {"metadata": {"name": "web"}, "timestamp": timestamp(THEN), "containers": [{"name": "app"}]}
    whole = json.dumps([*cluster.objects, {"kind": "PodMetrics", **sample}])
    for _ in range(600):
        objects = place = json.loads(whole)
        while True:
            key = chance.choice(list(place) if isinstance(place, dict) else range(len(place)))
            if not (place[key] and isinstance(place[key], dict | list)) or chance.random() < 0.15:
                break
            place = place[key]
        place[key] = chance.choice([None, 1, -1.5, True, "", "x", [], [1], ["x"], {}, {"a": 1}])
        try:
            snapshot = read(objects)
        except InputError:
            outcomes["refused"] += 1
        else:
            outcomes["read"] += 1
            assert len(snapshot.pods) in (4, 5)
    assert min(outcomes["read"], outcomes["refused"]) > 100


def test_reading_a_snapshot_imports_no_client(cluster, tmp_path):
    code = (
        "import sys; from plugins.module_utils._engine.api import connection;"
        "from plugins.module_utils._engine.sources import dumps as files;"
        "files.read_snapshot(sys.argv[1]); sys.exit(bool({'kubernetes', 'urllib3', 'yaml'} & sys.modules.keys()))"
    )
    subprocess.run(
        [sys.executable, "-c", code, cluster.dump(tmp_path / "a")], cwd=Path(__file__).parents[3], check=True
    )
