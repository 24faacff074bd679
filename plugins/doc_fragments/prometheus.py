"""How a module reaches Prometheus, or another store that has its query API."""

from __future__ import annotations

# Ansible does not merge the suboptions of a fragment with those of a module, so each use has a whole fragment.
_ACCESS = r"""
      token:
        description:
          - A bearer token. The cluster's credentials are never sent to Prometheus.
          - Tokens and secret headers are not sent to an C(http://) address, unless that is on this machine.
        type: str
      token_file:
        description:
          - A file that holds the bearer token, such as that of a pod's service account. It is read again every minute.
          - The descheduler sends its pod's token when its policy names none. For the same effect in a pod, give
            C(/var/run/secrets/kubernetes.io/serviceaccount/token) here, and the C(ca.crt) beside it as the CA.
        type: path
        version_added: 1.1.0
      ca_cert:
        description: A PEM file with the authority that signed its certificate.
        type: path
      validate_certs:
        description: Whether to verify its certificate.
        type: bool
        default: true
      headers:
        description:
          - HTTP headers to send with each query, such as C(X-Scope-OrgID) for a tenant of Mimir.
          - A value is masked in the output if its header's name contains C(auth), C(token), C(secret), C(key),
            C(password) or C(cookie).
        type: dict
        version_added: 1.1.0
      labels:
        description:
          - The labels that tell this cluster's series from others in the same store.
          - They are added to every selector of every query, and match exactly.
        type: dict
        version_added: 1.1.0
"""


class ModuleDocFragment:
    """The option `prometheus`, for a policy's queries and for the history of workloads."""

    DOCUMENTATION = (
        r"""
options:
  prometheus:
    description: How to reach the Prometheus that the policy queries, or that stands in for an absent metrics API.
    type: dict
    version_added: 1.1.0
    suboptions:
      url:
        description: Its address, without C(/api/v1), in place of the policy's. It may have a path and a query.
        type: str"""
        + _ACCESS
    )

    HISTORY = (
        r"""
options:
  prometheus:
    description:
      - A Prometheus with the kubelets' C(container_cpu_usage_seconds_total) and C(container_memory_working_set_bytes).
      - A container needs 24 hours of history to get a suggestion. The cpu request that is suggested is the 95th
        percentile of its use, and the memory request is its peak plus 15%.
      - For a Job, half an hour of history will do if three of its pods ran before the last day, so a weekly one needs a
        longer window. Such a history lowers no limit, and runs of under five minutes show too little cpu. A CronJob is
        sized for as long as one of its finished pods is kept.
      - A workload's earlier pods are recognised by their names, unless its own name has 58 characters or more. The
        audit makes up to eight queries for every 25 workloads of a namespace.
    type: dict
    suboptions:
      url:
        description: Its address, without C(/api/v1). It may have a path and a query.
        type: str
        required: true
      window:
        description: How far to look back, in minutes, hours, days or weeks, such as V(36h) or V(2w).
        type: str
        default: 7d"""
        + _ACCESS
    )
