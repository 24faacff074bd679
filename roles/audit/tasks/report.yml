---
# A report describes a run and is no part of it: it is written in check mode too, and never counts as a change.
- name: Write the report's files
  tags: [report]
  check_mode: false
  diff: false
  block:
    - name: Make the folder for the report
      ansible.builtin.file:
        path: "{{ __audit_settings.report_folder }}"
        state: directory
        mode: u+rwx
      changed_when: false

    - name: Write to {{ audit_report_dir }}
      ansible.builtin.copy:
        content: "{{ __audit_results | evenkeel.k8s.private_report(__audit_file) }}"
        dest: "{{ __audit_settings.report_folder }}/{{ __audit_file }}"
        mode: u+rw
      loop: "{{ __audit_settings.report_files }}"
      loop_control:
        loop_var: __audit_file
      changed_when: false
