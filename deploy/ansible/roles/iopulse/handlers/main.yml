---
- name: Restart iopulse
  ansible.builtin.systemd:
    name: "{{ item.key }}"
    state: restarted
    daemon_reload: true
  loop: "{{ iopulse_units | dict2items | selectattr('value') }}"
  when: "'services' not in ansible_skip_tags"
