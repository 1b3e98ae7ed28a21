---
- name: List the rights
  ansible.builtin.command:
    argv: "{{ iopulse_acl_tool + ['--list'] }}"
  register: iopulse_acls_before
  changed_when: false

# Adding a right that is there does nothing, and only the lists tell which it was.
- name: Add the rights
  ansible.builtin.command:
    argv: >-
      {{ iopulse_acl_tool + ['--add', '--allow-principal', item.principal] + item.resource
         + ['--operation'] | product(item.operations) | flatten }}
  loop: "{{ iopulse_acls }}"
  changed_when: false

- name: See whether that added any
  ansible.builtin.command:
    argv: "{{ iopulse_acl_tool + ['--list'] }}"
  register: iopulse_acls_after
  changed_when: iopulse_acls_after.stdout_lines | sort != iopulse_acls_before.stdout_lines | sort
