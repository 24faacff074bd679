"""Service accounts with few rights."""

import secrets

from .waiting import wait_until

RBAC = "/apis/rbac.authorization.k8s.io/v1"


def token_of(api, account):
    """`account` is `name` or `namespace/name`."""
    namespace, _, name = account.rpartition("/")
    path = f"/api/v1/namespaces/{namespace or 'default'}/serviceaccounts/{name}/token"
    return api.create(path, {"spec": {}})["status"]["token"]


def account_with(api, rules):
    """Make a service account that has these rights across the cluster, and return its name once it does."""
    name = f"account-{secrets.token_hex(4)}"
    metadata = {"metadata": {"name": name}}
    # The authorizer learns of roles by watching. This right shows when it has learnt of ours.
    marker = {"nonResourceURLs": [f"/{name}"], "verbs": ["get"]}
    api.create("/api/v1/namespaces/default/serviceaccounts", metadata)
    api.create(f"{RBAC}/clusterroles", metadata | {"rules": [*rules, marker]})
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
    }
    api.create(f"{RBAC}/clusterrolebindings", metadata | binding)
    question = {
        "user": f"system:serviceaccount:default:{name}",
        "nonResourceAttributes": {"path": f"/{name}", "verb": "get"},
    }
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_until(lambda: api.create(reviews, {"spec": question})["status"]["allowed"], f"the rights of {name}")
    return name
