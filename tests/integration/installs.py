"""What the tests of the install roles share."""

import yaml

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.install.install import install
from plugins.module_utils._engine.install.installed import INSTALLABLE, ObjectRef
from tests.builder import Cluster
from tests.lab import wait_until
from tests.lab.binaries import CHECKOUT


def start_cluster(lab):
    cluster = Cluster()
    cluster.nodes("a", "b")
    lab.load(cluster)


def run_role(lab, role, *args, env=None, **variables):
    """Run install.yml for one role. Variables go without the role's prefix."""
    variables = {f"{role}_{name}": value for name, value in variables.items()}
    return lab.playbook("evenkeel.k8s.install", "--tags", role, *args, extra_vars=variables, env=env)


def apply(lab, name, manifests, timeout=None, clock=None):
    """What the roles' module does, without the cost of starting Ansible."""
    api = connect({"kubeconfig": str(lab.kubeconfig)}, clock=clock)
    return install(api, name, manifests, timeout, check=False, diff=False)


def installed(lab):
    """The objects that the roles made, by kind and name."""
    found = {}
    for kind, resource in INSTALLABLE.items():
        for raw in lab.list(f"{resource.path()}?labelSelector=app.kubernetes.io/managed-by=evenkeel"):
            found[f"{kind}/{raw['metadata']['name']}"] = raw
    return found


def path_of(kind, name):
    return ObjectRef(kind, name, None if kind.startswith(("Cluster", "APIService")) else "kube-system").path


def assert_rights(lab, account, allowed, denied):
    """A right reads 'verb resource[.group][/subresource] [namespace [name]]'."""
    # The authorizer learns of roles by watching.
    wait_until(lambda: all(_may(lab, account, right) for right in allowed), f"the rights {allowed}", 20)
    wait_until(lambda: not any(_may(lab, account, right) for right in denied), f"the lack of {denied}", 20)


def assert_defaults_are_documented(role):
    folder = CHECKOUT / "roles" / role
    defaults = yaml.safe_load((folder / "defaults/main.yml").read_text())
    options = yaml.safe_load((folder / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert options.keys() == defaults.keys()
    fixed = {name: value for name, value in defaults.items() if "{{" not in str(value)}
    assert {name: option["default"] for name, option in options.items() if "default" in option} == fixed


def assert_critical_and_unprivileged(lab, template):
    assert template["spec"]["priorityClassName"] == "system-cluster-critical"
    assert template["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    lab.create("/api/v1/namespaces", {"metadata": {"name": "restricted", "labels": labels}})
    lab.create("/api/v1/namespaces/restricted/pods?dryRun=All", {"metadata": {"name": "p"}, "spec": template["spec"]})


def _may(lab, account, right):
    verb, target, *place = right.split()
    target, _, subresource = target.partition("/")
    resource, _, group = target.partition(".")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    attributes.update(zip(("namespace", "name"), place, strict=False))
    question = {"user": f"system:serviceaccount:kube-system:{account}", "resourceAttributes": attributes}
    return lab.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": question})["status"]["allowed"]
