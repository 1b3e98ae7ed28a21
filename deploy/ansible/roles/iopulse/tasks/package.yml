---
- name: Install from the host's repositories
  ansible.builtin.package:
    name: "{{ iopulse_package }}"
    state: present
  when: iopulse_package_folder | length == 0

- name: Install from a file
  when: iopulse_package_folder | length > 0
  vars:
    iopulse_pattern: >-
      {{ iopulse_package_folder }}/{{ iopulse_package }}{{ '_*.deb' if ansible_facts.pkg_mgr == 'apt' else '-[0-9]*.rpm' }}
    iopulse_files: "{{ query('fileglob', iopulse_pattern) }}"
    iopulse_copy: /var/cache/{{ iopulse_files[0] | basename }}
  block:
    - name: Check that one version is there
      ansible.builtin.assert:
        that: iopulse_files | length == 1
        fail_msg: "{{ iopulse_files | length }} files match {{ iopulse_pattern }}, and one should."
        quiet: true

    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ iopulse_files[0] }}"
        dest: "{{ iopulse_copy }}"
        mode: "0644"

    - name: Install it with apt
      ansible.builtin.apt:
        deb: "{{ iopulse_copy }}"
        install_recommends: false
      when: ansible_facts.pkg_mgr == 'apt'

    - name: Install it with dnf
      ansible.builtin.dnf:
        name: "{{ iopulse_copy }}"
        disable_gpg_check: true
      when: ansible_facts.pkg_mgr != 'apt'
