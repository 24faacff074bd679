"""The example's job templates, run as AWX runs them: by ansible-runner, with the tokens of the example accounts."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
import yaml

from tests.builder import Cluster
from tests.integration.backfill import History
from tests.lab.ansible_runs import SCRIPTS
from tests.lab.binaries import CHECKOUT
from tests.lab.process import Process
from tests.lab.waiting import wait_until
from tests.no_wait import playbook_variables

EXAMPLES = CHECKOUT / "examples"
# AWX blanks a longer result.
LIMIT = 700_000

[PLAY] = yaml.safe_load((EXAMPLES / "awx/configure.yml").read_text().replace("!unsafe ", ""))


def defined(module):
    return [task[f"awx.awx.{module}"] for task in PLAY["tasks"] if f"awx.awx.{module}" in task]


def default_answers(template):
    """A template without a survey of its own gets the answers to the workflow's."""
    own = template.get("survey_spec")
    survey = own if isinstance(own, dict) else PLAY["vars"]["survey"]
    return {question["variable"]: question["default"] for question in survey["spec"]}


TEMPLATES = {template["name"]: template for template in defined("job_template")}
STEPS = {
    node["identifier"]: node["unified_job_template"]["name"]
    for node in defined("workflow_job_template")[0]["workflow_nodes"]
}


class Job:
    def __init__(self, folder, template, credential, hosts, variables):
        self._folder = folder
        (folder / "env").mkdir()
        (folder / "env/envvars").write_text(json.dumps(credential | {"MAX_EVENT_RES": str(100 * LIMIT)}))
        variables = template["extra_vars"] | default_answers(template) | variables
        (folder / "env/extravars").write_text(json.dumps(playbook_variables(template["playbook"], variables)))
        (folder / "env/cmdline").write_text("--check" if template["job_type"] == "check" else "")
        # So that it sees a cancellation within the second, and not within five.
        (folder / "env/settings").write_text("pexpect_timeout: 0.2")
        (folder / "inventory").mkdir()
        (folder / "inventory/hosts").write_text(hosts)
        command = ["ansible-runner", "run", folder, "--ident", "job", "--project-dir", CHECKOUT]
        env = {
            "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "LC_ALL": os.environ.get("LC_ALL", "C.UTF-8"),
            "ANSIBLE_REMOTE_TMP": str(folder / "tmp"),
        }
        self.runner = Process([*command, "--playbook", template["playbook"]], folder / "output.log", env, folder)

    def finish(self, status="successful"):
        self.runner.wait(600)
        assert (self._folder / "artifacts/job/status").read_text() == status, self.runner.output[-5000:]
        self.events = [json.loads(path.read_text()) for path in self._folder.glob("artifacts/job/job_events/*.json")]
        return self

    @property
    def artifacts(self):
        return next(e["event_data"]["artifact_data"] for e in self.events if e["event"] == "playbook_on_stats")

    @property
    def results(self):
        """Of our modules, by the task's name."""
        done = [event["event_data"] for event in self.events if event["event"] == "runner_on_ok"]
        return {task["task"]: task["res"] for task in done if task["task_action"].startswith("evenkeel.k8s.k8s_")}

    def processes(self):
        """All that it started inherit its home folder, whoever their parent is by now."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"HOME={self._folder}".encode() in path.read_bytes().split(b"\0"):
                    found.append(int(path.parent.name))
        return found

    def close(self):
        self.runner.stop()
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as jobs:

        def start(name, credential, hosts="cluster", **variables):
            job = Job(Path(tempfile.mkdtemp(dir=tmp_path)), TEMPLATES[name], credential, hosts, variables)
            return jobs.enter_context(contextlib.closing(job))

        yield start


@pytest.fixture
def launch(lab, start):
    """On a lopsided cluster, with what the template's Kubernetes credential injects."""
    c = Cluster()
    c.nodes("old", "new-1", "new-2")
    # The pods prefer the node that they are on, and opt out of the default spreading, so every move needs steering.
    old = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["old"]}]}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": old}]}}
    spread = {"maxSkew": 100, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}
    spec = {"affinity": affinity, "topologySpreadConstraints": [spread]}
    c.deployment("web", on={"old": 6}, cpu="400m", spec=spec)
    c.deployment("api", on={"old": 4}, cpu="300m", spec=spec)
    lab.load(c)
    lab.kubectl("apply", "--recursive", "--filename", EXAMPLES / "rbac")
    # The authorizer learns by watching, and these rights come with the last binding of each kind.
    for right in (("create", "", "pods/eviction"), ("create", "coordination.k8s.io", "leases")):
        wait_until(lambda right=right: may(lab, "evenkeel-rebalancer", *right), "the accounts' rights")

    def launch(name, account=None, **variables):
        credential = {
            "K8S_AUTH_HOST": lab.server,
            "K8S_AUTH_API_KEY": lab.token_for(f"kube-system/{account or TEMPLATES[name]['credentials'][0]}"),
            "K8S_AUTH_VERIFY_SSL": "True",
            "K8S_AUTH_SSL_CA_CERT": str(lab.ca_file),
        }
        return start(name, credential, **variables)

    return launch


def may(lab, account, verb, group, resource):
    resource, _, part = resource.partition("/")
    target = {"namespace": "kube-system", "verb": verb, "group": group, "resource": resource, "subresource": part}
    question = {"user": f"system:serviceaccount:kube-system:{account}", "resourceAttributes": target}
    return lab.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": question})["status"]["allowed"]


def rights(*files):
    objects = [raw for name in files for raw in yaml.safe_load_all((EXAMPLES / "rbac" / name).read_text())]
    rules = [rule for raw in objects for rule in raw.get("rules", ())]
    return {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}


def used(seen, account):
    requests = [request for request in seen.requests if request.user.endswith(f":{account}")]
    assert [request for request in requests if request.status == 403] == []
    return {(request.verb, request.resource) for request in requests}


def test_the_workflow_moves_what_was_approved_with_the_rights_that_it_needs_and_no_more(lab, launch):
    lab.serve_metrics()
    with lab.witness() as checking:
        check = launch(STEPS["check"], rebalance_max_evictions="3").finish()
    # Only the plan holds this job back: it may evict a hundred pods, and the cluster needs more than three.
    with lab.witness() as running:
        run = launch(STEPS["run"], **check.artifacts).finish()

    assert check.artifacts["evenkeel_summary"]["cluster"]["stopped"] == "limit"
    assert check.artifacts["evenkeel_audit"]["cluster"]["qos"]["Burstable"] == 10
    assert not checking.writes
    approved = Counter(move["workload"].split("/")[1] for move in check.artifacts["evenkeel_plan"]["cluster"]["moves"])
    assert Counter(pod.workload for pod in running.evicted) == approved
    assert run.artifacts["evenkeel_summary"]["cluster"]["outcomes"] == {"moved": 3}
    assert "The result for cluster:" in run.runner.output
    assert "WARNING" not in run.runner.output
    # All that the reader is warned of is that it could not carry the plan out itself.
    assert check.runner.output.count("WARNING") == check.runner.output.count("With these credentials") > 0

    # These are for a descheduler in the cluster, and for the owners of pods that did not move here.
    descheduler = {("get", "configmaps"), ("get", "pods")}
    owners = {("get", kind) for kind in ("daemonsets", "jobs", "replicationcontrollers", "statefulsets")}
    only_for_surge = {("list", "networkpolicies")}
    assert rights("reader.yml") - used(checking, "evenkeel-reader") <= descheduler | only_for_surge
    assert rights("rebalancer.yml") - used(running, "evenkeel-rebalancer") <= owners


def test_the_example_accounts_can_resize_workloads_and_patch_a_node(lab, launch, tmp_path):
    past = History()
    past.container("api-5d9c7b6f4d-x2x7q", "app", (26, 0), cpu=0.1, memory=100)
    # The example's own tasks would upgrade and reboot this machine.
    assert (CHECKOUT / TEMPLATES["Patch the nodes"]["extra_vars"]["maintenance_tasks"]).is_file()
    tasks = tmp_path / "patch.yml"
    tasks.write_text('- ansible.builtin.debug: {msg: "Patching {{ maintenance_node }}"}')

    with lab.witness() as seen:
        with past.served(tmp_path) as url:
            shown = launch("Suggest sizes", rightsize_prometheus={"url": url}).finish()
            answers = {
                "rightsize_namespaces": "default",
                "rightsize_min_ready_seconds": 0,
                "rebalance_max_evictions": 0,
            }
            launch("Apply sizes", rightsize_prometheus={"url": url}, **answers).finish()
        patched = launch("Patch the nodes", hosts="old", maintenance_tasks=str(tasks), maintenance_rebalance=False)
        patched.finish()

    assert "300m -> 100m" in shown.runner.output
    [container] = lab.get("/apis/apps/v1/namespaces/default/deployments/api")["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["requests"]["cpu"] == "100m"
    assert "Patching old" in patched.runner.output
    assert lab.placement()["old"] == {}
    assert not lab.get("/api/v1/nodes/old")["spec"].get("unschedulable")
    assert not seen.downtime


def test_the_run_job_evicts_nothing_without_a_plan(lab, launch):
    with lab.witness() as seen:
        job = launch(STEPS["run"]).finish("failed")

    assert "'evenkeel_plan' is undefined" in job.runner.output
    assert not seen.evicted


def test_the_reader_cannot_rebalance(lab, launch):
    with lab.witness() as seen:
        job = launch("Rebalance", account="evenkeel-reader").finish("failed")

    assert "leases" in job.runner.output
    assert not seen.evicted
    assert not may(lab, "evenkeel-reader", "create", "", "pods/eviction")


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="It finds the job's processes in /proc")
def test_cancelling_the_job_stops_the_evictions_and_leaves_nothing_behind(lab, launch):
    with lab.witness() as seen:
        # The first replacement waits for a node, so the first move is under way when it is cancelled.
        with lab.pause_scheduler():
            job = launch("Rebalance", rebalance_max_in_flight=1)
            job.runner.wait_until(lambda: seen.evicted, "the first eviction", timeout=300)
            assert len(job.processes()) > 2
            job.runner.signal(signal.SIGTERM)
            job.finish("canceled")
        wait_until(lambda: not job.processes(), "the job's processes to end", timeout=120, every=0.2)

    assert len(seen.evicted) == 1
    assert seen.steered
    assert not seen.steering_left
    [lease] = [raw for raw in lab.list("/apis/coordination.k8s.io/v1/leases") if raw["metadata"]["name"] == "evenkeel"]
    assert "holderIdentity" not in lease["spec"]


def test_awx_keeps_every_result_at_5000_nodes(start, tmp_path):
    def long(name):
        return name.ljust(63, "x")

    c = Cluster()
    nodes = [long(f"node-{number}-") for number in range(5000)]
    c.nodes(*nodes)
    for number, node in enumerate(nodes[::5]):
        c.deployment(long(f"app-{number}-")[:47], on={node: 2}, namespace=long(f"team-{number % 100}-"))
    snapshot = c.dump(tmp_path / "cluster.json")

    job = start(STEPS["check"], {}, rebalance_snapshot=str(snapshot), rebalance_measure=True).finish()

    assert job.results.keys() == {"Measure the nodes", "Audit the workloads", "Rebalance the pods"}
    assert all(result["truncated"]["nodes"] for result in job.results.values())
    assert job.artifacts["evenkeel_summary"]["cluster"]["moves"] == 100
    assert max(len(json.dumps(event)) for event in job.events) < LIMIT


def test_ansible_builder_accepts_the_execution_environment(tmp_path):
    definition = EXAMPLES / "awx/execution-environment.yml"

    subprocess.run([SCRIPTS / "ansible-builder", "create", "--file", definition, "--context", tmp_path], check=True)

    assert "openssh-clients" in (tmp_path / "_build/bindep.txt").read_text().split()
    assert (tmp_path / "_build/requirements.txt").read_text() == (CHECKOUT / "requirements.txt").read_text()
