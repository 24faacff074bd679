---
- name: Verify
  hosts: lab
  gather_facts: false
  tasks:
    - name: See that the descheduler is available, and is no dry run
      ansible.builtin.uri:
        url: "{{ evenkeel_connection.host }}/apis/apps/v1/namespaces/kube-system/deployments/descheduler"
        ca_path: "{{ evenkeel_connection.ca_cert }}"
        headers:
          Authorization: Bearer {{ evenkeel_connection.api_key }}
        use_proxy: false
      register: deployment
      failed_when: >-
        deployment.json.status.availableReplicas != 1
        or '--dry-run' in deployment.json.spec.template.spec.containers[0].args
