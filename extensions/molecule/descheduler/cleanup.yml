---
- name: Remove what the role made
  hosts: lab
  gather_facts: false
  roles:
    - role: evenkeel.k8s.descheduler
      descheduler_state: absent
