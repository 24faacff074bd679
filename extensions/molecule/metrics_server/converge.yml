---
- name: Install metrics-server
  hosts: lab
  gather_facts: false
  roles:
    - role: evenkeel.k8s.metrics_server
      metrics_server_replicas: 2
      # No container runs in the lab, so no metrics would come.
      metrics_server_wait: false
