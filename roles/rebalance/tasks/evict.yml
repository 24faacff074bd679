---
- name: Plan the moves
  when: ansible_check_mode or __rebalance_settings.preview or ansible_play_hosts_all | length > 1
  evenkeel.k8s.k8s_deschedule:
  check_mode: true
  diff: "{{ ansible_check_mode and ansible_diff_mode }}"
  register: __rebalance_planned
  changed_when: ansible_check_mode and __rebalance_planned is changed
  failed_when: __rebalance_planned.summary is undefined

- name: Tell the clusters apart
  when: ansible_play_hosts_all | length > 1
  ansible.builtin.include_tasks: distinct.yml

- name: Show the plan, and how to follow the run
  when: not ansible_check_mode
  ansible.builtin.debug:
    msg: >-
      {{ (__rebalance_planned if __rebalance_settings.preview else {})
         | evenkeel.k8s.private_preview(__rebalance_lease, __rebalance_result_format) }}

- name: Evict in waves, and verify each move
  when: not ansible_check_mode
  evenkeel.k8s.k8s_deschedule:
  register: __rebalance_evicted
  failed_when: __rebalance_evicted.summary is undefined
