---
all:
  hosts:
    lab:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
      # Variables of their own, so that a scenario never reaches the cluster of whoever runs it.
      evenkeel_connection:
        host: "{{ lookup('ansible.builtin.env', 'EVENKEEL_LAB_SERVER', default=undef()) }}"
        api_key: "{{ lookup('ansible.builtin.env', 'EVENKEEL_LAB_TOKEN', default=undef()) }}"
        ca_cert: "{{ lookup('ansible.builtin.env', 'EVENKEEL_LAB_CA_FILE', default=undef()) }}"
