"""What the tests of the read-only modules add to the builder."""

from plugins.module_utils._engine.audit.command import qos_audit
from tests.builder import Cluster, timestamp


class Audited(Cluster):
    """Has the nodes a and b, and is audited from a dump."""

    def __init__(self, folder):
        super().__init__()
        self.file = folder / "dump.json"
        self.nodes("a", "b")

    def audit(self, *checks, **options):
        given = {"snapshot": str(self.dump(self.file)), "checks": list(checks) or None, "max_rows": 500}
        return qos_audit(given | options)

    def found(self, check, **options):
        """The check's findings, by the name of the workload or node."""
        findings = self.audit(check, **options)["findings"]
        return {finding["node"] or finding["workload"].partition("/")[2]: finding for finding in findings}

    def rows(self, **options):
        return {row["workload"].partition("/")[2]: row for row in self.audit(**options)["workloads"]}


def container(name, requests=None, limits=None, sidecar=False):
    raw = {"name": name, "resources": {"requests": requests or {}, "limits": limits or {}}}
    return raw | ({"restartPolicy": "Always"} if sidecar else {})


def measure(cluster, raw, age=0, **use):
    """Give a node, or the first container of a pod, a sample."""
    metadata = {key: raw["metadata"][key] for key in ("name", "namespace") if key in raw["metadata"]}
    sample = {"apiVersion": "metrics.k8s.io/v1beta1", "kind": f"{raw['kind']}Metrics", "metadata": metadata}
    sample["timestamp"] = timestamp(cluster.now - age)
    if raw["kind"] == "Node":
        cluster.add(sample | {"usage": use})
    else:
        cluster.add(sample | {"containers": [{"name": raw["spec"]["containers"][0]["name"], "usage": use}]})


def kill_for_memory(pod):
    pod["status"]["containerStatuses"][0].update(restartCount=1, lastState={"terminated": {"reason": "OOMKilled"}})


def limit_range(cluster, namespace="default", **rules):
    metadata = {"name": "bounds", "namespace": namespace}
    spec = {"limits": [{"type": "Container", **rules}]}
    cluster.add({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": spec})


def quota(cluster, name, hard, used):
    status = {"hard": {name: hard}, "used": {name: used}}
    metadata = {"name": "share", "namespace": "default"}
    kind = {"apiVersion": "v1", "kind": "ResourceQuota"}
    cluster.add(kind | {"metadata": metadata, "spec": {"hard": {name: hard}}, "status": status})


def autoscaler(cluster, deployment, resource):
    metric = {"name": resource, "target": {"type": "Utilization", "averageUtilization": 70}}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment},
        "maxReplicas": 5,
        "metrics": [{"type": "Resource", "resource": metric}],
    }
    metadata = {"name": deployment, "namespace": "default"}
    cluster.add({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec})


def undocumented(value, documented):
    """The keys of a result that a module's RETURN lacks."""
    if isinstance(value, list):
        return {key for row in value for key in undocumented(row, documented)}
    missing = value.keys() - documented.keys() - {"changed", "warnings"}
    for key, entry in documented.items():
        if "contains" in entry and value.get(key):
            missing |= undocumented(value[key], entry["contains"])
    return missing
