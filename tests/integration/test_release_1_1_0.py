"""All that 1.1.0 was the first to store still opens whole, and each default that has changed since is named."""

import json
import re
import shutil
import time

import pytest

from plugins.module_utils._engine.cluster.times import format_time, parse_time
from tests.builder import Cluster
from tests.builder.rules import writes_to
from tests.integration.draining import cordoned
from tests.lab.ansible_runs import Ansible
from tests.releases.cluster import lopsided
from tests.releases.outputs import RELEASES, read, sample
from tests.releases.stories import LEASE, LEASES, RETIRE, maintain, resources_of, retiring, three_nodes, write_patches
from tests.rightsizing import row

VERSION = "1.1.0"
RELEASE = RELEASES / VERSION
# 1.1.0 did not watch a replacement by default. Since 2.0.0 it takes this option to go on as soon as that is Ready.
UNWATCHED = {"min_ready_seconds": 0}


def test_its_plan_file_is_carried_out_by_surge_and_nothing_else_moves(lab, tmp_path):
    lab.load(lopsided())
    saved, plan = RELEASE / "output/plan.yml", tmp_path / "plan.yml"
    # A plan is tied to its cluster, and each lab is a new one.
    uid = lab.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    plan.write_text(saved.read_text().replace(read(saved)["cluster"], uid))
    given = UNWATCHED | {"policy_file": RELEASE / "policy.yml", "surge": True, "approved_plan": plan}

    with lab.witness() as seen:
        run = lab.playbook("evenkeel.k8s.rebalance", extra_vars={f"rebalance_{name}": given[name] for name in given})

    assert run.returncode == 0, run.output
    assert lab.placement() == {
        "busy": {"shop/web": 2},
        "idle": {"shop/web": 2, "shop/admin": 1},
        "old": {"office/mail": 2},
    }
    assert (len(seen.released), bool(seen.downtime)) == (3, False)


def test_its_holds_keep_their_pods_and_stay_on_the_lease(lab):
    lab.load(retiring())
    recorded = {key: text for key, text in sample(VERSION, "holds").items() if key.startswith("evenkeel/hold-")}
    # Only a pod that began after a failure ends its hold, so the failures are moved to after the loading.
    later = time.time() - min(parse_time(json.loads(text)["since"]) for text in recorded.values())
    annotations = {
        key: re.sub(r"[\d-]+T[\d:.]+Z", lambda moment: format_time(parse_time(moment[0]) + round(later + 1)), text)
        for key, text in recorded.items()
    }
    holds = {key: json.loads(text) for key, text in annotations.items()}
    lab.create(LEASES, {"metadata": {"name": "evenkeel", "annotations": annotations}})

    with lab.witness() as seen:
        run = lab.module("k8s_deschedule", RETIRE | UNWATCHED | {"surge": True})

    assert (seen.evicted, seen.released) == ([], [])
    assert {hold["scope"] for hold in holds.values()} == {"workload", "namespace", "node"}
    listed = {re.search(r"(evenkeel/hold-\S+)-", hold["lift"])[1]: hold for hold in run.result["holds"]}
    after = lab.get(LEASE)["metadata"]["annotations"]
    for key, hold in holds.items():
        assert all(listed[key][field] == hold[field] for field in ("scope", "reason", "since"))
        assert {field: json.loads(after[key])[field] for field in hold} == hold


@pytest.mark.parametrize("replacement_works", [True, False])
def test_the_pod_that_it_left_released_is_evicted_or_given_back(lab, replacement_works):
    c = Cluster()
    c.nodes("a", "b")
    site = c.deployment("site", on={"a": 1}, namespace="blog")
    metadata, released = site.pods[0]["metadata"], sample(VERSION, "released")
    own_labels = metadata["labels"]
    released["ownerReferences"][0]["uid"] = site.replica_set["metadata"]["uid"]
    metadata.update(released)
    lab.kubelet.never_ready = set() if replacement_works else {"blog/site"}
    lab.load(c)

    with lab.witness() as seen:
        run = lab.module("k8s_deschedule", RETIRE | UNWATCHED)

    assert run.returncode == 0, run.output
    [left] = (pod["metadata"] for pod in lab.list("/api/v1/pods"))
    assert (left["uid"] != metadata["uid"]) == replacement_works
    assert (left["labels"], left["ownerReferences"][0]["controller"]) == (own_labels, True)
    assert not seen.downtime


def test_a_drain_moves_what_it_moved_but_for_host_path_data_and_marked_pods(tmp_path):
    """The one exception: 1.1.0 moved all three of these. Now that takes an annotation, and allow_downtime."""

    def drain(annotations=None, **given):
        c = Cluster()
        c.nodes("old", "new")
        c.deployment("plain", on={"old": 1})
        c.deployment("writer", on={"old": 1}, spec=writes_to("/srv/data"), annotations=annotations)
        c.deployment("marked", on={"old": 1}, annotations={"karpenter.sh/do-not-disrupt": "true"})
        given |= {"name": "old", "snapshot": c.dump(tmp_path / "dump.json")}
        return Ansible(tmp_path, kubeconfig=None).module("k8s_drain", given, check=True).result

    upgraded = drain({"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}, allow_downtime=True)

    assert (len(upgraded["moves"]), upgraded["blockers"]) == (3, [])
    assert {blocker["pod"].partition("-")[0] for blocker in drain()["blockers"]} == {"writer", "marked"}


def resume_pass(lab, folder, recorded, name):
    """Returns the nodes on which the tasks ran, and the marks that are left."""
    lab.load(three_nodes())
    for node, left in sample(VERSION, recorded).items():
        lab.patch(f"/api/v1/nodes/{node}", {"metadata": {"annotations": left["annotations"]}})
        for manager in left["cordoned_by"]:
            lab.patch(f"/api/v1/nodes/{node}?fieldManager={manager}", {"spec": {"unschedulable": True}})
    assert cordoned(lab) == {"b"}

    run, nodes = maintain(lab, folder, name)

    assert run.returncode == 0, run.output
    assert not cordoned(lab)
    return nodes, {
        node["metadata"].get("annotations", {}).get("evenkeel/maintained") for node in lab.list("/api/v1/nodes")
    }


def test_its_pass_with_an_id_resumes_at_the_node_that_it_left_cordoned(lab, tmp_path):
    assert resume_pass(lab, tmp_path, "pass-with-id", "patch-day") == (["b", "c"], {"patch-day"})


def test_its_pass_without_an_id_starts_over_unless_it_is_named(lab, tmp_path):
    """The one exception: 1.1.0 did not note which tasks such a pass had, so it may have been another."""
    assert resume_pass(lab, tmp_path, "pass-without-id", "") == (["b", "a", "c"], {None})


def test_its_pass_without_an_id_resumes_by_the_upgrade_step(lab, tmp_path):
    name = "in a pass that has not ended"
    assert resume_pass(lab, tmp_path, "pass-without-id", name) == (["b", "c"], {name})


def test_its_record_of_a_patch_is_understood_in_each_state(lab):
    c, recorded = Cluster(), sample(VERSION, "previous-resources")
    c.nodes("a", "b")
    for state, left in recorded.items():
        spec = {"containers": [{"name": "app", "resources": left["resources"]}]}
        workload = getattr(c, left["kind"].lower())(state, on={"a": 1, "b": 1}, spec=spec)
        workload.owner["metadata"].setdefault("annotations", {})["evenkeel/previous-resources"] = left["annotation"]
    lab.load(c)
    old, new = recorded["failed"]["resources"], recorded["done"]["resources"]

    def outcomes(rows, **given):
        result = lab.module("k8s_rightsize", UNWATCHED | given | {"workloads": rows}).result
        return {each["workload"].partition("/")[2]: each["outcome"] for each in result["workloads"]}

    again = row("StatefulSet/failed", cpu=new["requests"]["cpu"], limits=new["limits"])
    assert outcomes([again]) == {"failed": "skipped", "rolling": "patched", "restoring": "restored"}
    assert outcomes([{"namespace": "default", "workload": "Deployment/done"}], restore=True) == {"done": "restored"}
    now = {
        each["metadata"]["name"]: resources_of(each)
        for kind in ("deployments", "statefulsets")
        for each in lab.list(f"/apis/apps/v1/{kind}")
    }
    assert now == {"rolling": new, "done": old, "restoring": old, "failed": old}


def test_its_patch_files_are_added_to_and_keep_every_value(tmp_path):
    folder = shutil.copytree(RELEASE / "patches", tmp_path / "patches")
    rows = [row(name, limits={"cpu": "2"}) for name in ("Deployment/web", "StatefulSet/db")]

    run = Ansible(tmp_path, kubeconfig=None).module("k8s_rightsize", {"workloads": rows, "output_dir": folder})

    assert run.returncode == 0, run.output
    expected = patches_in(RELEASE / "patches")
    for patch in expected.values():
        resources_of(patch)["limits"]["cpu"] = "2"
    assert patches_in(folder) == expected


def test_the_role_rightsize_writes_the_same_patches(tmp_path):
    expected = patches_in(RELEASE / "patches")

    # 1.1.0 added and lowered memory limits by default. Since 2.0.0 that takes this variable.
    assert patches_in(write_patches(tmp_path, rightsize_sizing="limits=set")) == expected


def patches_in(folder):
    return {path.name: read(path) for path in folder.iterdir()}
