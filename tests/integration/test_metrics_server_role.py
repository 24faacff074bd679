"""The metrics_server role, and the rules of ownership that both install roles share."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.errors import ClusterError
from plugins.module_utils._engine.install.metrics_provider import survey
from tests.builder import Cluster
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
from tests.lab.credentials import Credentials
from tests.lab.server import Server

ROLE, NAME = "metrics_server", "metrics-server"
API_SERVICE = path_of("APIService", "v1beta1.metrics.k8s.io")
DEPLOYMENT = path_of("Deployment", NAME)


@pytest.fixture(scope="module")
def manifests(_running_lab, tmp_path_factory):
    """What the role renders by default, with no cluster to ask."""
    folder = tmp_path_factory.mktemp("rendered") / "new"
    run = run_role(_running_lab, ROLE, state="rendered", manifest_dir=folder, env={"KUBECONFIG": None})
    assert run.returncode == 0, run.output
    return list(yaml.safe_load_all((folder / "metrics-server.yaml").read_text()))


def container(lab):
    return lab.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0]


def test_the_argument_spec_states_the_real_defaults():
    assert_defaults_are_documented(ROLE)


def test_it_installs_with_the_users_values_and_waits_for_metrics(lab):
    start_cluster(lab)
    lab.serve_metrics()
    stand_in = lab.get(API_SERVICE)["spec"]["service"]
    lab.delete(API_SERVICE)

    def be_the_network():
        wait_until(lambda: lab.api.answers(API_SERVICE), "the APIService", 120)
        lab.patch(API_SERVICE, {"spec": {"service": {"port": stand_in["port"]}}})
        lab.patch(path_of("Service", NAME), {"spec": {"type": "ExternalName", "externalName": "localhost"}})

    tolerations = [{"key": "pool", "value": "010"}, {"key": "spot", "value": "no"}]
    with ThreadPoolExecutor() as pool:
        pool.submit(be_the_network)
        run = run_role(
            lab,
            ROLE,
            registry="mirror.example/k8s",
            replicas="2",
            port="4443",
            tolerations=tolerations,
            kubelet_ca="first line\nsecond line\n",
            kubelet_insecure_tls="false",
            extra_args=["--node-selector=a in (b, c) # d: e"],
        )

    assert run.returncode == 0, run.output
    assert "WARNING" not in run.output
    assert len(lab.list("/apis/metrics.k8s.io/v1beta1/nodes")) == 2
    assert container(lab)["image"] == "mirror.example/k8s/metrics-server/metrics-server:v0.9.0"
    assert container(lab)["args"][-2:] == [
        "--kubelet-certificate-authority=/etc/metrics-server/kubelet-ca.crt",
        "--node-selector=a in (b, c) # d: e",
    ]
    assert (container(lab)["args"][0], container(lab)["ports"][0]["containerPort"]) == ("--secure-port=4443", 4443)
    objects = installed(lab)
    assert objects["Deployment/metrics-server"]["spec"]["template"]["spec"]["tolerations"] == tolerations
    assert objects["ConfigMap/metrics-server"]["data"] == {"kubelet-ca.crt": "first line\nsecond line\n"}
    assert "PodDisruptionBudget/metrics-server" in objects


def test_an_install_moves_to_the_nodes_network_and_off_the_kubelets_port(lab, manifests):
    start_cluster(lab)
    apply(lab, NAME, manifests[:-1])

    clash = run_role(lab, ROLE, host_network="true", port="10250", wait=False)
    run = run_role(lab, ROLE, host_network="true", replicas=2, wait=False)
    lab.settle()

    assert clash.returncode != 0
    assert "cannot be 10250, which the kubelet has" in clash.output
    assert run.returncode == 0, run.output
    assert lab.get(DEPLOYMENT)["spec"]["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}
    assert container(lab)["args"][0] == "--secure-port=10251"
    pods = [pod["spec"] for pod in lab.list("/api/v1/namespaces/kube-system/pods")]
    held = [(pod["nodeName"], port["hostPort"]) for pod in pods for port in pod["containers"][0]["ports"]]
    assert sorted(held) == [("a", 10251), ("b", 10251)]


def test_check_mode_on_an_older_cluster_shows_a_release_that_suits_it_and_writes_nothing(lab):
    proxy = lab.proxy()
    proxy.on("GET", "^/version").answer(200, body={"major": "1", "minor": "30+"})

    with lab.witness() as seen:
        run = run_role(lab, ROLE, "--check", "--diff", env={"KUBECONFIG": proxy.kubeconfig})

    assert run.returncode == 0, run.output
    assert "changed=1" in run.output
    assert "metrics-server/metrics-server:v0.7.2" in run.output
    assert not seen.writes


def test_a_cluster_older_than_every_pinned_release_is_refused(lab):
    proxy = lab.proxy()
    proxy.on("GET", "^/version").answer(200, body={"gitVersion": "v1.24.3"})

    run = run_role(lab, ROLE, env={"KUBECONFIG": proxy.kubeconfig})

    assert "set metrics_server_version" in run.output
    assert not installed(lab)


def test_a_provided_metrics_api_is_used_and_never_touched(lab, tmp_path):
    start_cluster(lab)
    lab.serve_metrics()
    connection = {"host": lab.server, "api_key": lab.token, "ca_cert": str(lab.ca_file)}
    inventory = {
        "east": {"evenkeel_connection": connection},
        "west": {"metrics_server_connection": connection, "metrics_server_state": "absent"},
    }
    (tmp_path / "clusters.json").write_text(json.dumps({"all": {"hosts": inventory}}))

    with lab.witness() as seen:
        run = run_role(lab, ROLE, "-i", tmp_path / "clusters.json", "-vvvv", env={"KUBECONFIG": None})

    assert run.returncode == 0, run.output
    recap = run.output.partition("PLAY RECAP")[2]
    assert [line.split()[0] for line in recap.splitlines() if "changed=0" in line] == ["east", "west"]
    assert "localhost" not in recap
    assert lab.token not in run.output
    assert not seen.writes


def test_a_provided_metrics_api_without_metrics_is_a_failure(lab):
    start_cluster(lab)
    lab.serve_metrics(missing=["a", "b"])

    with pytest.raises(ClusterError, match=r"left as it is.*has metrics for no node"):
        survey(connect({"kubeconfig": str(lab.kubeconfig)}), timeout=0)


def test_an_account_that_can_only_read_metrics_finds_them_provided(lab):
    start_cluster(lab)
    lab.serve_metrics()
    token = lab.token_for([{"apiGroups": ["metrics.k8s.io"], "resources": ["nodes"], "verbs": ["list"]}])

    assert survey(connect({"kubeconfig": str(lab.kubeconfig_for(token))}), timeout=0)["provider"]


def test_it_has_the_rights_that_it_needs_and_no_more(lab, manifests):
    apply(lab, NAME, manifests)

    assert_rights(
        lab,
        NAME,
        allowed=[
            "get nodes/metrics",
            "watch nodes",
            "list pods",
            "create tokenreviews.authentication.k8s.io",
            "create subjectaccessreviews.authorization.k8s.io",
            "watch configmaps kube-system extension-apiserver-authentication",
        ],
        denied=["get nodes/proxy", "patch nodes", "delete pods", "list configmaps kube-system", "get secrets default"],
    )
    assert_critical_and_unprivileged(lab, lab.get(DEPLOYMENT)["spec"]["template"])
    assert "--kubelet-insecure-tls" not in container(lab)["args"]


def test_an_api_service_that_never_answers_is_taken_back(lab, manifests):
    start_cluster(lab)
    apply(lab, NAME, manifests[:-1], timeout=60)

    result = apply(lab, NAME, manifests, timeout=0)

    assert result["failed"]
    assert "is not available" in result["msg"]
    assert "taken back" in result["msg"]
    assert not lab.api.answers(API_SERVICE)


def test_an_api_service_from_an_earlier_run_stays_when_it_does_not_answer(lab, manifests):
    start_cluster(lab)
    apply(lab, NAME, manifests)
    lab.settle()
    (cause,) = wait_until(lambda: lab.get(API_SERVICE)["status"].get("conditions"), "the API server's verdict")

    assert f"is not available: {cause['reason']}" in apply(lab, NAME, manifests, timeout=0)["msg"]
    assert lab.api.answers(API_SERVICE)


def test_the_failure_names_what_the_log_gives_away(lab, manifests, tmp_path):
    log = (
        b'E0102 03:04:05.6 1 scraper.go:149] "Failed to scrape node" err="tls: failed to verify certificate: x509: '
        b"cannot validate certificate for 127.0.0.1 because it doesn't contain any IP SANs\"\n"
        b"I0102 03:04:05.7 listen tcp 0.0.0.0:10250: bind: address already in use\n"
        b'I0102 03:04:06.6 1 server.go:192] "Failed probe" err="no metrics to serve"\n'
    )
    with contextlib.closing(Server(lambda exchange: exchange.reply(200, log), Credentials(tmp_path))) as kubelet:
        cluster = Cluster()
        cluster.node("a")["status"].update(
            addresses=[{"type": "InternalIP", "address": "127.0.0.1"}],
            daemonEndpoints={"kubeletEndpoint": {"Port": kubelet.server_port}},
        )
        lab.load(cluster)
        lab.kubelet.never_ready.add(f"kube-system/{NAME}")
        apply(lab, NAME, manifests[:-1])
        lab.settle()

        result = apply(lab, NAME, manifests, timeout=0)

    assert "certificates hold no IP addresses" in result["msg"]
    assert "metrics_server_kubelet_insecure_tls" in result["msg"]
    assert "Set metrics_server_port" in result["msg"]
    assert "Failed to scrape node" in result["msg"]
    assert not lab.api.answers(API_SERVICE)


def test_the_failure_says_why_the_pod_has_no_node(lab, manifests):
    cluster = Cluster()
    cluster.node("a", taints=["dedicated=db:NoSchedule"])
    lab.load(cluster)
    apply(lab, NAME, manifests[:-1])
    lab.settle()

    assert "untolerated taint" in apply(lab, NAME, manifests, timeout=0)["msg"]


def test_drift_is_repaired_and_then_nothing_is_written(lab, manifests):
    apply(lab, NAME, manifests)
    image = container(lab)["image"]
    lab.kubectl("-n", "kube-system", "set", "image", f"deployment/{NAME}", f"{NAME}=other")
    lab.kubectl("label", "clusterrole", NAME, "app.kubernetes.io/managed-by-")
    lab.delete(path_of("Service", NAME))

    assert apply(lab, NAME, manifests)["changes"] == [
        "update ClusterRole metrics-server",
        "create Service kube-system/metrics-server",
        "update Deployment kube-system/metrics-server",
    ]
    assert container(lab)["image"] == image
    with lab.witness(patience=0) as seen:
        assert not apply(lab, NAME, manifests)["changed"]
    assert not seen.writes


@pytest.mark.parametrize(
    ("claim", "owner"),
    [
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "metrics"}}, "Argo CD"),
        ({"labels": {"addonmanager.kubernetes.io/mode": "Reconcile"}}, "add-on manager"),
    ],
)
def test_an_object_that_another_tool_took_over_is_neither_changed_nor_removed(lab, manifests, claim, owner):
    apply(lab, NAME, manifests)
    theirs = lab.patch(DEPLOYMENT, {"metadata": claim})

    with pytest.raises(ClusterError, match=f"belongs to .*{owner}"):
        apply(lab, NAME, manifests)
    apply(lab, NAME, [])

    assert lab.get(DEPLOYMENT) == theirs
    assert installed(lab).keys() <= {"Deployment/metrics-server"}


def test_what_was_deployed_from_the_rendered_files_is_not_adopted(lab, manifests):
    lab.add(next(manifest for manifest in manifests if manifest["kind"] == "Deployment"))

    with pytest.raises(ClusterError, match="belongs to someone else"):
        apply(lab, NAME, manifests)

    assert not installed(lab)
