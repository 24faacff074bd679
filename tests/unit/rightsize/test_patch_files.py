"""What k8s_rightsize accepts as a patch, and the files that it writes."""

import pytest
import yaml

from plugins.module_utils._engine.errors import InputError
from tests.rightsizing import call, row
from tests.unit.auditing import Audited, container

GOOD = row("web", cpu="250m")


def edited(change):
    bad = row("api", cpu="1")
    change(bad["patch"], bad["patch"]["spec"]["template"]["spec"]["containers"][0])
    return bad


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (edited(lambda patch, app: app.update(image="other")), r"containers\[0\].image is not allowed"),
        (edited(lambda patch, app: app.update({"$patch": "delete"})), r"\$patch is not allowed"),
        (edited(lambda patch, app: patch["spec"].update(replicas=0)), "patch.spec.replicas is not allowed"),
        (edited(lambda patch, app: patch.update(metadata={"name": "db"})), "patch.metadata is not allowed"),
        (edited(lambda patch, app: app.update(resources=None)), "resources must be a mapping"),
        (edited(lambda patch, app: app.pop("name")), "must be the name of a container"),
        (edited(lambda patch, app: app.pop("resources")), "sets no request and no limit"),
        (edited(lambda patch, app: patch["spec"]["template"]["spec"]["containers"].append({"name": "new"})), "new"),
        (row("api", cpus="1"), "cpus is not allowed"),
        (row("api", cpu="lots"), "'lots' is not a quantity"),
        (row("api", cpu=None), "is not a quantity"),
        (row("api", cpu="-1"), "negative"),
        (row("api", memory="512m"), "write 512Mi"),
        (row("api", cpu="2", limits={"cpu": "1"}), "above the limit of 1"),
        (
            row("api", container="ap", cpu="1") | {"containers": [{"name": "app"}]},
            r"no ap among its containers \(app\)",
        ),
        (row("web", cpu="1"), "an earlier row names it too"),
        (row("Deployment/../../out", cpu="1"), "is not a kind and a name"),
        (row("Deployment/web\n", cpu="1"), "is not a kind and a name"),
        (row("Job/once", cpu="1"), "The kinds are Deployment"),
        (row("api", namespace="/tmp", cpu="1"), "is not the name of a namespace"),
        (row("api", namespace="..", cpu="1"), "is not the name of a namespace"),
        ({"name": "api"}, "is not a row of the workloads"),
    ],
)
def test_one_bad_row_keeps_every_file_from_being_written(tmp_path, bad, words):
    with pytest.raises(InputError, match=rf"workloads\[1\].*{words}"):
        call([GOOD, bad], output_dir=str(tmp_path / "a" / "out"))

    assert not list(tmp_path.iterdir())


def test_a_file_is_written_once_and_keeps_what_a_later_patch_leaves_out(tmp_path):
    rows = [GOOD, {"namespace": "default", "workload": "Pod/bare", "patch": None}]
    assert call(rows, check=True, output_dir=str(tmp_path))["changed"]
    assert not list(tmp_path.iterdir())

    changes = [call(each, output_dir=str(tmp_path))["changed"] for each in (rows, rows, [row("web", memory="1Gi")])]

    assert changes == [True, False, True]
    (file,) = tmp_path.iterdir()
    assert file.name == "default_deployment_web.yaml"
    assert yaml.safe_load(file.read_text()) == {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "default"},
        **row("web", cpu="250m", memory="1Gi")["patch"],
    }


def test_a_file_keeps_the_metadata_that_was_fitted_to_a_base(tmp_path):
    file = tmp_path / "default_deployment_web.yaml"
    file.write_text(yaml.safe_dump({"metadata": {"name": "base-web"}, **GOOD["patch"]}))

    call([row("web", memory="1Gi")], output_dir=str(tmp_path))

    assert yaml.safe_load(file.read_text())["metadata"] == {"name": "base-web"}


def test_a_file_names_the_earlier_containers_of_the_template_so_that_kustomize_keeps_their_order(tmp_path):
    c, folder = Audited(tmp_path), tmp_path / "out"
    starting = [container("setup"), container("logs", sidecar=True), container("migrate")]
    pod = c.deployment("web", on={"a": 1}, spec={"initContainers": starting}).pods[0]
    pod["spec"] = pod["spec"] | {"initContainers": [container("mesh"), *starting]}
    logs = {"name": "logs", "resources": {"requests": {"cpu": "1"}}}
    audited = c.rows()["web"] | {"patch": {"spec": {"template": {"spec": {"initContainers": [logs]}}}}}

    changes = [call([each], output_dir=str(folder))["changed"] for each in (audited, audited, GOOD, audited)]

    assert changes == [True, False, True, False]
    spec = yaml.safe_load((folder / "default_deployment_web.yaml").read_text())["spec"]["template"]["spec"]
    assert spec["initContainers"] == [{"name": "setup"}, logs]


def test_a_link_is_replaced_and_a_foreign_file_is_not(tmp_path):
    outside, folder = tmp_path / "outside", tmp_path / "out"
    outside.write_text("mine")
    folder.mkdir()
    (folder / "default_deployment_web.yaml").symlink_to(outside)
    (folder / "default_deployment_api.yaml").write_text("spec: {replicas: 3}")

    call([GOOD], output_dir=str(folder))
    with pytest.raises(InputError, match=r"cannot add to .*api\.yaml"):
        call([row("api", cpu="1")], output_dir=str(folder))

    assert outside.read_text() == "mine"
    assert (folder / "default_deployment_api.yaml").read_text() == "spec: {replicas: 3}"


def test_the_longest_names_get_files_of_their_own(tmp_path):
    call([row("w" * 252 + end, namespace="n" * 63, cpu="1") for end in "ab"], output_dir=str(tmp_path))

    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"output_dir": ""}, "output_dir is empty"),
        ({"output_dir": "out", "restore": True}, "cannot be used with output_dir"),
        ({"ready_timeout": 0}, "at least 1"),
    ],
)
def test_options_that_make_no_sense(given, words):
    with pytest.raises(InputError, match=words):
        call([GOOD], **given)
