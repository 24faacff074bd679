---
# Every role that reports imports this under `always`, with its name in __evenkeel_role.

# A report describes a run and is no part of it: it is written in check mode too, and never counts as a change.
- name: Write the report and the metrics
  tags: [report]
  when: >-
    lookup('ansible.builtin.vars', '__' ~ __evenkeel_role ~ '_settings').report_folder is truthy
    or evenkeel_pushgateway | default('') is truthy
  evenkeel.k8s.private_report:
    role: "{{ __evenkeel_role }}"
  check_mode: false
  diff: false
  register: __rebalance_written

# The hosts of a maintenance pass are nodes.
- name: Show all clusters side by side
  tags: ["{{ ['measure', 'audit', 'rebalance', 'report'] | difference(ansible_skip_tags) }}"]
  when: ansible_play_hosts_all | length > 1 and __evenkeel_role != 'maintenance'
  evenkeel.k8s.private_role:
    step: clusters
    role: "{{ __evenkeel_role }}"
