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
  ansible.builtin.file:
    src: "{{ '/usr/share/iopulse/systemd/' ~ item ~ '.conf' if item in iopulse_privileges else omit }}"
    path: /etc/systemd/system/iopulse-agent.service.d/{{ item }}.conf
    state: "{{ 'link' if item in iopulse_privileges else 'absent' }}"
    follow: false
  loop: [lustre, gpfs, vfs]
  notify: Restart iopulse

# The package only recommends it.
- name: Install libbpf for the vfs source
  ansible.builtin.package:
    name: "{{ 'libbpf1' if ansible_facts.pkg_mgr == 'apt' else 'libbpf' }}"
    state: present
  when: "'vfs' in iopulse_privileges"
  notify: Restart iopulse
  tags: [packages]
