---
- name: Remove what the role made
  hosts: lab
  gather_facts: false
  roles:
    - role: evenkeel.k8s.metrics_server
      metrics_server_state: absent
