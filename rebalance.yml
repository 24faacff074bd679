---
- name: Rebalance
  ansible.builtin.import_playbook: evenkeel.k8s.rebalance
