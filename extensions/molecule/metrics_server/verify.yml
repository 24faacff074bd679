---
- name: Verify
  hosts: lab
  gather_facts: false
  tasks:
    - name: See that both replicas become available
      ansible.builtin.uri:
        url: "{{ evenkeel_connection.host }}/apis/apps/v1/namespaces/kube-system/deployments/metrics-server"
        ca_path: "{{ evenkeel_connection.ca_cert }}"
        headers:
          Authorization: Bearer {{ evenkeel_connection.api_key }}
        use_proxy: false
      register: deployment
      until: deployment.json.status.availableReplicas | default(0) == 2
      retries: 30
      delay: 1
