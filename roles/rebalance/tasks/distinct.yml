---
- name: Note which cluster this is
  tags: [rebalance]
  ansible.builtin.set_fact:
    __rebalance_identity:
      host: "{{ inventory_hostname }}"
      cluster: "{{ __rebalance_planned.cluster }}"
      server: "{{ __rebalance_planned.server }}"

- name: Refuse two hosts that are one cluster
  tags: [rebalance]
  vars:
    __rebalance_twins: >-
      {{ ansible_play_hosts_all | map('extract', hostvars) | map(attribute='__rebalance_identity', default={})
         | evenkeel.k8s.private_twins(__rebalance_identity) }}
  when: __rebalance_twins | length > 1
  ansible.builtin.fail:
    msg: >-
      The hosts {{ __rebalance_twins | join(' and ') }} are one cluster.
      Give each its own evenkeel_connection, or pick one with --limit.
  register: __rebalance_distinct
