---
- name: Install metrics-server and the descheduler
  # Each inventory host is a cluster. With no inventory there is one cluster, and localhost stands for it.
  hosts: "{{ evenkeel_hosts | default('all' if groups['all'] else 'localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  environment:
    # Modules start in the playbook's folder, where a relative KUBECONFIG would not be found.
    _EVENKEEL_START: "{{ '.' | realpath }}"
  pre_tasks:
    - name: Check the spelling of the second role's variables before the first changes anything
      tags: [descheduler]
      evenkeel.k8s.private_role:
        step: spelling
        prefixes: [descheduler_]
  roles:
    - role: evenkeel.k8s.metrics_server
      tags: [metrics_server]
    - role: evenkeel.k8s.descheduler
      tags: [descheduler]
