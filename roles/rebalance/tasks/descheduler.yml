---
- name: See whether the job fails
  tags: [descheduler]
  evenkeel.k8s.private_role:
    step: verdict
    role: rebalance
  register: __rebalance_judged

- name: Deploy the descheduler
  tags: [descheduler]
  when: not __rebalance_judged.verdict
  ansible.builtin.include_role:
    name: evenkeel.k8s.descheduler
    apply:
      tags: [descheduler]
  vars:
    descheduler_connection: "{{ rebalance_connection }}"
