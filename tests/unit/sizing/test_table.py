"""What the audit says of its suggestions: their worth, their order, and where they belong."""

import pytest
import yaml

from plugins.module_utils._engine.audit import run
from plugins.module_utils._engine.sizing.container_size import Demand
from plugins.modules.k8s_qos_audit import RETURN
from plugins.plugin_utils._report.markdown import markdown
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._report.terminal import result_lines
from tests.builder.operators import operated, owned
from tests.rightsizing import call
from tests.unit.auditing import Audited, autoscaler, container, undocumented

MIB = 1024**2
ON = {"a": 1}
HELM = {"meta.helm.sh/release-name": "shop"}


@pytest.fixture
def c(tmp_path, monkeypatch):
    """Every container has used 100m and 200Mi for a week. tests/integration asks a real Prometheus."""

    def read_history(prometheus, subjects, window, percentile):
        for subject in subjects:
            subject.history = {
                each.name: Demand({"cpu": 100, "memory": 200 * MIB}, window) for each in subject.containers
            }

    monkeypatch.setattr(run, "read_history", read_history)
    cluster = Audited(tmp_path)
    autoscaler(cluster, "none", "cpu")
    return cluster


def sized(c):
    return c.audit(prometheus={"url": "http://127.0.0.1", "window": "7d"})


def shown(**steps):
    return Results.read({"role": "rightsize", "host": "prod", **steps})


@pytest.mark.parametrize(
    ("init", "freed", "suggested", "floor"),
    [("2", 0, None, "2"), ("1500m", 2 * 500, "100m", "1500m"), ("100m", 2 * 1900, "100m", None)],
)
def test_an_init_container_bounds_what_is_freed(c, init, freed, suggested, floor):
    c.deployment(
        "web", on={"a": 2}, cpu="2", memory="230Mi", spec={"initContainers": [container("setup", {"cpu": init})]}
    )

    result = sized(c)

    assert result["summary"]["sizing"]["freed"] == {"cpu": freed, "memory": 0}
    assert [line["suggested_request"] for line in result["suggestions"]] == [suggested]
    note = f"the init container setup keeps the pod's cpu request at {floor}, so lower that to free more"
    assert result["workloads"][0]["patch_notes"] == ([note] if floor else [])
    assert result["suggestions"][0]["evidence"].endswith(note) == bool(floor)


def test_a_raise_beneath_an_init_containers_request_needs_no_room(c):
    c.deployment("web", on=ON, spec={"initContainers": [container("setup", {"memory": "1Gi"})]})

    sizing = sized(c)["summary"]

    assert (sizing["patches"], sizing["sizing"]["needed"]) == (1, {"cpu": 0, "memory": 0})


def marked(workload, **marks):
    workload.owner["metadata"]["annotations"] |= marks


@pytest.mark.parametrize(
    ("build", "place", "patchable"),
    [
        (lambda c: c.deployment("web", on=ON), None, True),
        (lambda c: marked(c.deployment("web", on=ON), **HELM), "the values of the Helm release shop", True),
        (
            lambda c: marked(c.deployment("web", on=ON), **HELM, **{"helm.toolkit.fluxcd.io/name": "shop"}),
            "the values of the Helm release shop, in the repository that Flux syncs from",
            True,
        ),
        (
            lambda c: marked(c.deployment("web", on=ON), **{"argocd.argoproj.io/tracking-id": "x"}),
            "the repository that Argo CD syncs from",
            True,
        ),
        (
            lambda c: owned(c.deployment("web", on=ON).owner, "kafka.strimzi.io/v1", "Kafka", "bus", controller=False),
            "Kafka/bus, from which its operator makes the pods",
            True,
        ),
        (lambda c: operated(c, "pg", ["a"]), "Cluster/pg, from which its operator makes the pods", False),
        (
            lambda c: owned(c.replicaset("web-1", on=ON).owner, "argoproj.io/v1alpha1", "Rollout", "web"),
            "the pod template of Rollout/web, or of the Deployment in its workloadRef",
            False,
        ),
        (lambda c: c.job("once", on=ON), "whatever creates Job/once, for its next run", False),
        (
            lambda c: c.pod("lone", "a", labels={"app.kubernetes.io/managed-by": "Helm"}),
            "the values of its Helm release",
            False,
        ),
        (lambda c: owned(c.job("daily-29000000", on=ON).owner, "batch/v1", "CronJob", "daily"), None, True),
    ],
)
def test_every_suggestion_says_where_it_belongs(c, build, place, patchable):
    build(c)

    result = sized(c)

    (row,), (line,) = result["workloads"], result["suggestions"]
    assert (row["set_in"], line["set_in"], bool(row["patch"])) == (place, place, patchable)
    assert row["containers"][0]["suggested_resources"] == {"requests": {"cpu": "100m", "memory": "230Mi"}}
    assert undocumented(result, yaml.safe_load(RETURN)) == set()


def test_the_patch_file_of_an_operators_stateful_set_says_where_its_values_belong(c, tmp_path):
    owned(c.statefulset("db", on=ON).owner, "example.test/v1", "Database", "db\nkind: Secret")
    rows = sized(c)["workloads"]

    (written,) = call(rows, output_dir=str(tmp_path / "out"))["workloads"]

    text = (tmp_path / "out/default_statefulset_db.yaml").read_text()
    assert written["reason"].startswith("Set these in Database/db")
    assert text.startswith("# Set these in Database/db\\nkind: Secret, from which its operator")
    assert yaml.safe_load(text)["kind"] == "StatefulSet"
    assert not call(rows, output_dir=str(tmp_path / "out"))["changed"]


def test_the_block_for_helm_holds_all_that_the_container_has(c):
    requests = {"ephemeral-storage": "1G", "nvidia.com/gpu": "1"}
    marked(c.deployment("web", on=ON, cpu="1", requests=requests, limits={"memory": "1Gi"}), **HELM)

    (line,) = [line for line in result_lines(shown(audited=sized(c))) if "Helm release shop" in line]

    assert yaml.safe_load(line[line.index("resources:") :])["resources"] == {
        "requests": {"cpu": "100m", "memory": "230Mi", "ephemeral-storage": "1000000000", "nvidia.com/gpu": "1"},
        "limits": {"memory": "1024Mi", "nvidia.com/gpu": "1"},
    }


def test_a_long_table_shows_harm_and_the_largest_savings_and_the_report_has_all(c, tmp_path):
    for index in range(30):
        c.deployment(f"short-{index}", on=ON, memory=f"{10 + index}Mi")
        c.deployment(f"ample-{index}", on=ON, cpu=f"{500 + 10 * index}m", memory="230Mi")
    c.deployment("tight", on=ON, memory="205Mi", limits={"memory": "205Mi"})
    audited = sized(c)

    lines = result_lines(shown(audited=audited))

    assert [line.split()[0].rpartition("/")[2] for line in lines if "Deployment/" in line] == [
        "tight",
        *(f"short-{index}" for index in range(11)),
        *(f"ample-{index}" for index in range(29, 21, -1)),
    ]
    assert "  and 41 more" in lines
    assert "rightsize_report_dir" in lines[-1]
    assert markdown(shown(audited=audited)).count("default/Deployment/") == 61

    resized = call(audited["workloads"], output_dir=str(tmp_path / "out"))
    resized["workloads"][-1]["outcome"] = "failed"
    outcomes = [
        line.split()[1] for line in result_lines(shown(audited=audited, resized=resized)) if "Deployment/" in line
    ]
    assert outcomes == ["failed", *19 * ["written"]]


@pytest.mark.parametrize(
    ("annotations", "patches"),
    [
        ({"evenkeel/exclude": "true"}, 0),
        ({"evenkeel/exlude": "true"}, 0),
        ({"evenkeel/exclude": "false", "evenkeel/window": "01:00-02:00 UTC"}, 1),
    ],
)
def test_an_excluded_workload_gets_no_patch_and_so_no_file(c, annotations, patches):
    c.deployment("web", on=ON, annotations=annotations)

    result = sized(c)

    assert result["summary"]["patches"] == patches
    assert ("is annotated" in str(result["workloads"][0]["patch_notes"])) == (not patches)
