---
- name: Check the spelling of the variables
  evenkeel.k8s.private_role:
    step: spelling
    prefixes: [metrics_server_]

- name: Check the port of metrics-server
  when: metrics_server_state != 'absent'
  ansible.builtin.assert:
    that:
      - 1024 <= metrics_server_port | int <= 65535
      - not (metrics_server_host_network | bool and metrics_server_port | int == 10250)
    fail_msg: >-
      metrics_server_port is {{ metrics_server_port }}. It must be from 1024 to 65535, since metrics-server does not run
      as root. With metrics_server_host_network it cannot be 10250, which the kubelet has.
    quiet: true

- name: Manage metrics-server in the cluster
  when: metrics_server_state != 'rendered'
  # Under the modules' own names, these add to the caller's defaults for the action group and do not replace them.
  module_defaults:
    evenkeel.k8s.private_metrics_provider: "{{ metrics_server_connection }}"
    evenkeel.k8s.private_apply: "{{ metrics_server_connection }}"
  block:
    - name: Look for a metrics API that someone else provides
      when: metrics_server_state == 'present'
      evenkeel.k8s.private_metrics_provider:
        wait: "{{ metrics_server_wait }}"
        wait_timeout: "{{ metrics_server_wait_timeout }}"
      register: __metrics_server_found

    - name: Make metrics-server {{ metrics_server_state }}
      when: metrics_server_state == 'absent' or __metrics_server_found.provider is none
      evenkeel.k8s.private_apply:
        name: metrics-server
        manifests: >-
          {{ lookup('ansible.builtin.template', 'metrics-server.yaml.j2') if metrics_server_state == 'present' else '' }}
        wait: "{{ metrics_server_wait }}"
        wait_timeout: "{{ metrics_server_wait_timeout }}"

- name: Render metrics-server to a folder
  when: metrics_server_state == 'rendered'
  block:
    - name: Make the folder for the manifests
      ansible.builtin.file:
        path: "{{ __metrics_server_folder }}"
        state: directory
        mode: u+rwx

    - name: Write metrics-server.yaml
      ansible.builtin.template:
        src: metrics-server.yaml.j2
        dest: "{{ __metrics_server_folder }}/metrics-server.yaml"
        mode: "0644"
