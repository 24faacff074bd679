---
# Runs the file __maintenance_file for each node of the batch.
- name: Run your tasks on the nodes, side by side
  when: __maintenance_own in __maintenance_batch
  vars:
    maintenance_node: "{{ __maintenance_own }}"
  ansible.builtin.include_tasks:
    file: "{{ __maintenance_file | expanduser | realpath }}"
    apply:
      any_errors_fatal: true

- name: Run your tasks for each node
  ansible.builtin.include_tasks:
    file: "{{ __maintenance_file | expanduser | realpath }}"
    apply:
      any_errors_fatal: true
  loop: "{{ [] if __maintenance_own else __maintenance_batch }}"
  loop_control:
    loop_var: maintenance_node

# A reboot is often a handler, and must not wait until the node has pods again.
- name: Run the handlers that your tasks have notified
  ansible.builtin.meta: flush_handlers
