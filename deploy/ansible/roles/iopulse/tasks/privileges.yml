---
- name: Look for Lustre and GPFS
  ansible.builtin.stat:
    path: "{{ item.value }}"
    get_checksum: false
  loop: "{{ iopulse_privilege_signs | dict2items }}"
  register: iopulse_signs

- name: Make the folder of drop-ins
  ansible.builtin.file:
    path: /etc/systemd/system/iopulse-agent.service.d
    state: directory
    mode: "0755"

- name: Link or remove each drop-in  # noqa risky-file-permissions
  vars:
    iopulse_wanted: >-
      {{ item.stat.exists if iopulse_agent_privileges == 'found' else item.item.key in iopulse_agent_privileges }}
  ansible.builtin.file:
    src: "{{ '/usr/share/iopulse/systemd/' ~ item.item.key ~ '.conf' if iopulse_wanted else omit }}"
    path: /etc/systemd/system/iopulse-agent.service.d/{{ item.item.key }}.conf
    state: "{{ 'link' if iopulse_wanted else 'absent' }}"
    follow: false
  loop: "{{ iopulse_signs.results }}"
  loop_control:
    label: "{{ item.item.key }}"
  notify: Restart iopulse
