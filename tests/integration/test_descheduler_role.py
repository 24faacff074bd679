"""The descheduler role."""

import copy
import json
import os

import pytest
import yaml

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.documents.yaml_writer import to_yaml
from plugins.module_utils._engine.errors import ApiError, ClusterError, InputError
from plugins.module_utils._engine.install.descheduler_release import check_priority_classes, needs, prepare
from tests.clock import HurriedClock
from tests.integration.installs import (
    apply,
    assert_critical_and_unprivileged,
    assert_defaults_are_documented,
    assert_rights,
    installed,
    path_of,
    run_role,
    start_cluster,
)
from tests.lab import wait_until
from tests.lab.binaries import CHECKOUT

NAME = "descheduler"
JOB = path_of("Job", NAME)
READS = [
    f"{verb} {resource}"
    for verb in ("list", "watch")
    for resource in ("nodes", "pods", "namespaces", "poddisruptionbudgets.policy", "priorityclasses.scheduling.k8s.io")
]
EVICT = ["create pods/eviction", "create events.events.k8s.io"]
CLAIMS = ["list persistentvolumeclaims", "watch persistentvolumeclaims"]
METRICS = ["get nodes.metrics.k8s.io", "get pods.metrics.k8s.io"]
TOKEN = ["list secrets default", "watch secrets default"]
LEAD = [
    "create leases.coordination.k8s.io kube-system",
    "get leases.coordination.k8s.io kube-system descheduler",
    "update leases.coordination.k8s.io kube-system descheduler",
]
NEVER = [
    "delete pods",
    "patch nodes",
    "list secrets kube-system",
    "update leases.coordination.k8s.io kube-system kube-scheduler",
    "create leases.coordination.k8s.io default",
]
OLD_POLICY = """\
apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
strategies:
  RemovePodsViolatingNodeTaints:
    enabled: true
    params:
      includePreferNoSchedule: true
"""


def policy(*configs, **top):
    profile = {"name": "p", "pluginConfig": list(configs), "plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile], **top}


def prometheus(url):
    token = {"secretReference": {"namespace": "default", "name": "token"}}
    return {"source": "Prometheus", "prometheus": {"url": url, "authToken": token}}


def deploy(lab, *args, **variables):
    run = run_role(lab, NAME, *args, **variables)
    assert run.returncode == 0, run.output
    assert "WARNING" not in run.output
    return run


@pytest.fixture(scope="module")
def _rendered_job(_running_lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    (folder / "old.yaml").write_text(OLD_POLICY)
    relative = {"manifest_dir": folder, "policy_file": folder / "old.yaml"}
    relative = {name: os.path.relpath(path, CHECKOUT) for name, path in relative.items()}
    deploy(_running_lab, state="rendered", kind="Job", env={"KUBECONFIG": None}, **relative)
    return list(yaml.safe_load_all((folder / "descheduler.yaml").read_text()))


@pytest.fixture
def job_manifests(_rendered_job):
    """What the role renders for a Job with a v1alpha1 policy. The Job comes last."""
    return copy.deepcopy(_rendered_job)


def test_the_argument_spec_states_the_real_defaults():
    assert_defaults_are_documented(NAME)


def test_install_yml_shows_both_roles_in_check_mode_on_a_first_run(lab):
    with lab.witness() as seen:
        run = lab.playbook("evenkeel.k8s.install", "--check", "--diff")

    assert run.returncode == 0, run.output
    assert "+kind: APIService" in run.output
    assert "+kind: CronJob" in run.output
    assert not seen.writes


def test_without_a_policy_it_is_a_dry_run_that_may_not_evict(lab):
    deploy(lab)

    template = lab.get(path_of("CronJob", NAME))["spec"]["jobTemplate"]["spec"]["template"]
    assert "--dry-run" in template["spec"]["containers"][0]["args"]
    assert_critical_and_unprivileged(lab, template)
    assert_rights(lab, NAME, allowed=READS + CLAIMS, denied=EVICT + METRICS + TOKEN + LEAD + NEVER)


def test_the_workload_and_its_rights_follow_the_kind_the_version_and_the_policy(lab):
    start_cluster(lab)
    providers = [{"source": "KubernetesMetrics"}, prometheus("https://prometheus.example")]

    deploy(lab, kind="Deployment", policy=policy(metricsProviders=providers), wait=False)

    before = lab.get(path_of("Deployment", NAME))["spec"]["template"]
    assert before["spec"]["containers"][0]["args"][-2:] == ["--leader-elect", "--descheduling-interval=10m"]
    assert_rights(lab, NAME, allowed=READS + CLAIMS + EVICT + METRICS + TOKEN + LEAD, denied=NEVER)

    deploy(lab, version="v0.34.0", policy=OLD_POLICY, schedule="*/5 * * * *")

    objects = installed(lab)
    kinds = {"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "ConfigMap", "CronJob"}
    assert objects.keys() == {f"{kind}/descheduler" for kind in kinds}
    assert objects["CronJob/descheduler"]["spec"]["schedule"] == "*/5 * * * *"
    assert_rights(lab, NAME, allowed=READS + EVICT, denied=CLAIMS + METRICS + TOKEN + LEAD + NEVER)


def test_a_changed_policy_replaces_the_job(lab, job_manifests):
    apply(lab, NAME, job_manifests)
    first = lab.get(JOB)["metadata"]["uid"]
    assert not apply(lab, NAME, job_manifests)["changed"]

    deploy(lab, kind="Job", policy=policy(), wait=False)

    assert lab.get(JOB)["metadata"]["uid"] != first
    assert "RemoveDuplicates" in lab.get(path_of("ConfigMap", NAME))["data"]["policy.yaml"]


def test_an_invalid_job_does_not_cost_the_one_that_exists(lab, job_manifests):
    apply(lab, NAME, job_manifests)
    job_manifests[-1]["spec"]["template"]["spec"]["nodeSelector"] = {"not a key": "x"}

    with lab.witness(patience=0) as seen, pytest.raises(ApiError, match="not a key"):
        apply(lab, NAME, job_manifests)

    assert not seen.writes


def test_a_failed_job_is_reported_and_run_again(lab, job_manifests):
    start_cluster(lab)
    apply(lab, NAME, job_manifests)
    lab.settle()
    (pod,) = lab.list("/api/v1/namespaces/kube-system/pods")

    def end_the_pod(_):
        status = f"/api/v1/namespaces/kube-system/pods/{pod['metadata']['name']}/status"
        lab.patch(status, {"status": {"phase": "Failed"}})
        wait_until(lambda: '"Failed"' in json.dumps(lab.get(JOB)["status"]), "the Job to fail")

    clock = HurriedClock()
    clock.sleep = end_the_pod

    assert "failed: BackoffLimitExceeded" in apply(lab, NAME, job_manifests, timeout=60, clock=clock)["msg"]
    assert apply(lab, NAME, job_manifests)["changes"] == ["replace Job kube-system/descheduler"]


def test_an_old_policy_is_converted_and_never_acts_on_the_steering_taint(job_manifests):
    (config_map,) = (manifest for manifest in job_manifests if manifest["kind"] == "ConfigMap")
    rendered = yaml.safe_load(config_map["data"]["policy.yaml"])

    assert rendered["apiVersion"] == "descheduler/v1alpha2"
    args = {config["name"]: config.get("args") for config in rendered["profiles"][0]["pluginConfig"]}
    assert args["RemovePodsViolatingNodeTaints"]["excludedTaints"] == ["evenkeel/steer"]


def test_a_policy_that_upstream_cannot_run_is_refused_before_any_write(lab):
    koordinator = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerConfiguration", "profiles": []}

    with lab.witness() as seen:
        run = run_role(lab, NAME, policy=koordinator)

    assert run.returncode == 2
    assert "Koordinator" in run.output
    assert not seen.writes


def test_a_password_in_the_policy_is_neither_stored_nor_printed(lab):
    exposed = policy(metricsProviders=[prometheus("https://me:hunter2@prometheus.example")])

    run = run_role(lab, NAME, "-vvv", policy=exposed)

    assert "URL holds a login" in run.output
    assert "hunter2" not in run.output


def test_a_policy_that_masking_would_garble_is_refused():
    protective = policy({"name": "RemoveDuplicates", "args": {"namespaces": {"exclude": ["payments"]}}})

    with pytest.raises(InputError, match="also occurs in the policy"):
        prepare(protective, "v0.36.0", masked={"payments"})


def test_an_interval_without_a_unit_is_refused(lab):
    run = run_role(lab, NAME, kind="Deployment", interval=300)

    assert "descheduler_interval must be a time" in run.output
    assert not installed(lab)


def test_an_argument_that_is_newer_than_the_release_is_refused():
    newer = policy({"name": "PodLifeTime", "args": {"exitCodes": [1]}})

    assert needs(newer, "v0.35.1")
    with pytest.raises(InputError, match=r"exitCodes only from descheduler v0\.35\.1"):
        needs(newer, "v0.35.0")
    with pytest.raises(InputError, match="not 'latest'"):
        needs(policy(), "latest")


def test_a_missing_priority_class_is_refused(lab):
    api = connect({"kubeconfig": str(lab.kubeconfig)})

    def below(name):
        return policy({"name": "DefaultEvictor", "args": {"priorityThreshold": {"name": name}}})

    check_priority_classes(api, below("system-cluster-critical"))
    with pytest.raises(ClusterError, match="no PriorityClass gold"):
        check_priority_classes(api, below("gold"))


def test_text_that_go_would_read_as_a_boolean_or_a_number_is_quoted():
    assert to_yaml(["n", "1e3", "web"]) == '- "n"\n- "1e3"\n- web\n'


def test_the_role_adds_its_connection_to_the_callers_module_defaults(lab, job_manifests, tmp_path):
    apply(lab, NAME, job_manifests)
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "module_defaults": {"group/evenkeel.k8s.k8s": {"host": lab.server, "ca_cert": str(lab.ca_file)}},
        "vars": {"evenkeel_connection": {"api_key": lab.token}, "descheduler_state": "absent"},
        "roles": ["evenkeel.k8s.descheduler"],
    }
    (tmp_path / "play.json").write_text(json.dumps([play]))

    run = lab.playbook(tmp_path / "play.json", "-vvvv", env={"KUBECONFIG": None})

    assert run.returncode == 0, run.output
    assert lab.token not in run.output
    assert not installed(lab)
