---
- name: Verify
  hosts: lab
  gather_facts: false
  vars:
    folder: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
    report: "{{ lookup('ansible.builtin.file', folder ~ '/lab/audit.json') | from_json }}"
  tasks:
    - name: See that the report has the nodes, and the replicas that share one
      ansible.builtin.assert:
        that:
          - report.utilization.summary.nodes == 3
          - "'replicas-on-one-node:default/Deployment/web' in report.audit.findings | map(attribute='id')"
