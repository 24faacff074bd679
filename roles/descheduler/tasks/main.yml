---
- name: Check the spelling of the variables
  evenkeel.k8s.private_role:
    step: spelling
    prefixes: [descheduler_]

- name: Validate and convert the descheduler's policy
  when: descheduler_state != 'absent'
  # Under a module's own name, these add to the caller's defaults for the action group and do not replace them.
  module_defaults:
    evenkeel.k8s.private_descheduler_policy: "{{ descheduler_connection }}"
  evenkeel.k8s.private_descheduler_policy:
    policy: "{{ descheduler_policy or omit }}"
    policy_file: "{{ __descheduler_policy_file if descheduler_policy_file else omit }}"
    version: "{{ descheduler_version }}"
    offline: "{{ descheduler_state == 'rendered' }}"
  register: __descheduler_prepared

- name: Make the descheduler {{ descheduler_state }}
  when: descheduler_state != 'rendered'
  module_defaults:
    evenkeel.k8s.private_apply: "{{ descheduler_connection }}"
  evenkeel.k8s.private_apply:
    name: descheduler
    manifests: >-
      {{ lookup('ansible.builtin.template', 'descheduler.yaml.j2') if descheduler_state == 'present' else '' }}
    wait: "{{ descheduler_wait }}"
    wait_timeout: "{{ descheduler_wait_timeout }}"

- name: Render the descheduler to a folder
  when: descheduler_state == 'rendered'
  block:
    - name: Make the folder for the manifests
      ansible.builtin.file:
        path: "{{ __descheduler_folder }}"
        state: directory
        mode: u+rwx

    - name: Write descheduler.yaml
      ansible.builtin.template:
        src: descheduler.yaml.j2
        dest: "{{ __descheduler_folder }}/descheduler.yaml"
        mode: "0644"
