---
- name: Verify
  hosts: lab
  gather_facts: false
  tasks:
    - name: See that only the single replica is left on the tainted node
      ansible.builtin.uri:
        url: "{{ evenkeel_connection.host }}/api/v1/pods?fieldSelector=spec.nodeName%3Dold"
        ca_path: "{{ evenkeel_connection.ca_cert }}"
        headers:
          Authorization: Bearer {{ evenkeel_connection.api_key }}
        use_proxy: false
      register: pods
      failed_when: pods.json['items'] | map(attribute='metadata.labels.app') | list != ['admin']
