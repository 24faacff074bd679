---
descheduler_state: present
descheduler_connection: "{{ evenkeel_connection | default({}) }}"
descheduler_wait: true
descheduler_wait_timeout: 300
descheduler_manifest_dir: manifests/{{ inventory_hostname }}

descheduler_policy: {}
descheduler_policy_file: ""
descheduler_dry_run: false

descheduler_kind: CronJob
descheduler_schedule: "*/10 * * * *"
descheduler_interval: 10m
descheduler_replicas: 1

descheduler_version: v0.36.0
descheduler_registry: registry.k8s.io
descheduler_image: ""
descheduler_image_pull_secrets: []

descheduler_resources:
  requests:
    cpu: 500m
    memory: 256Mi
descheduler_node_selector: {}
descheduler_tolerations: []
descheduler_affinity: {}
descheduler_extra_args: []
