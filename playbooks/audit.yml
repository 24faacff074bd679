---
- name: Audit the nodes and workloads of each cluster
  # Each inventory host is a cluster. With no inventory there is one cluster, and localhost stands for it.
  hosts: "{{ evenkeel_hosts | default('all' if groups['all'] else 'localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  roles:
    - role: evenkeel.k8s.audit
