---
- name: Audit
  hosts: lab
  gather_facts: false
  roles:
    - role: evenkeel.k8s.audit
      audit_report_dir: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
      audit_report_formats: [json]
