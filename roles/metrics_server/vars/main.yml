---
# Newest first, each with the oldest minor version of Kubernetes that it supports.
__metrics_server_releases:
  - {version: v0.9.0, from_minor: 34}
  - {version: v0.8.1, from_minor: 31}
  - {version: v0.7.2, from_minor: 27}
  - {version: v0.6.4, from_minor: 25}

__metrics_server_suitable: >-
  {{ __metrics_server_releases if metrics_server_state == 'rendered'
     else __metrics_server_releases | selectattr('from_minor', 'le', __metrics_server_found.minor) | list }}

__metrics_server_version: >-
  {{ metrics_server_version or (__metrics_server_suitable[0].version if __metrics_server_suitable
     else undef(hint='No pinned metrics-server suits Kubernetes before 1.25: set metrics_server_version.')) }}

# Left alone, Ansible would start a relative path at the playbook, which is inside the collection.
__metrics_server_folder: >-
  {{ metrics_server_manifest_dir if metrics_server_manifest_dir is match('[/~]')
     else metrics_server_manifest_dir | realpath }}

__metrics_server_not_on_windows:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/os, operator: NotIn, values: [windows]}
