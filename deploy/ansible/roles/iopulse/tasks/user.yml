---
# A user that exists is never changed: its services may be running, and only the site knows all
# the files that it owns.
- name: Check the UID and GID of {{ iopulse_account.name }}
  ansible.builtin.assert:
    that:
      - iopulse_account.uid | string is match('[1-9][0-9]*$')
      - iopulse_account.gid | string is match('[1-9][0-9]*$')
    fail_msg: >-
      The UID and GID of {{ iopulse_account.name }} must be whole numbers above 0, but they are
      '{{ iopulse_account.uid }}' and '{{ iopulse_account.gid }}'.
    quiet: true

# getent asks LDAP too, and ends with 2 if it finds nothing.
- name: Look up the name and the numbers of {{ iopulse_account.name }}
  ansible.builtin.command:
    argv: [getent, "{{ item.0 }}", "{{ item.1 }}"]
  loop:
    - [passwd, "{{ iopulse_account.name }}"]
    - [passwd, "{{ iopulse_account.uid }}"]
    - [group, "{{ iopulse_account.name }}"]
    - [group, "{{ iopulse_account.gid }}"]
  register: iopulse_entries
  failed_when: iopulse_entries.rc not in [0, 2]
  changed_when: false
  check_mode: false

- name: Make the user {{ iopulse_account.name }}
  vars:
    iopulse_user_by_name: "{{ iopulse_entries.results[0].stdout }}"
    iopulse_user_by_id: "{{ iopulse_entries.results[1].stdout }}"
    iopulse_group_by_name: "{{ iopulse_entries.results[2].stdout }}"
    iopulse_group_by_id: "{{ iopulse_entries.results[3].stdout }}"
  block:
    - name: Refuse a UID that another user has
      ansible.builtin.fail:
        msg: >-
          The UID {{ iopulse_account.uid }} belongs to {{ iopulse_user_by_id.split(':')[0] }} on this
          host. Choose one for {{ iopulse_account.name }} that is free on all hosts.
      when: iopulse_user_by_id.split(':')[0] not in ['', iopulse_account.name]

    - name: Refuse to change the UID of a user that exists
      ansible.builtin.fail:
        msg: >-
          {{ iopulse_account.name }} has the UID {{ iopulse_user_by_name.split(':')[2] }} on this host,
          not {{ iopulse_account.uid }}, and was left as it is. To change it, run
          'systemctl stop {{ iopulse_account.units }}; userdel {{ iopulse_account.name }}' there, and
          then the playbook again. Its files in /etc/iopulse and /var/lib get the new UID by
          themselves. Use chown for any that it has elsewhere.
      when: iopulse_user_by_name != '' and iopulse_user_by_name.split(':')[2] != iopulse_account.uid | string

    - name: Refuse a GID that another group has
      ansible.builtin.fail:
        msg: >-
          The GID {{ iopulse_account.gid }} belongs to {{ iopulse_group_by_id.split(':')[0] }} on this
          host. Set {{ iopulse_account.name | replace('-', '_') }}_gid to one that is free on all hosts.
      when: iopulse_group_by_name == '' and iopulse_group_by_id != ''

    - name: Add the group
      ansible.builtin.group:
        name: "{{ iopulse_account.name }}"
        gid: "{{ iopulse_account.gid }}"
        system: true
      when: iopulse_group_by_name == ''

    - name: Add the user
      ansible.builtin.user:
        name: "{{ iopulse_account.name }}"
        uid: "{{ iopulse_account.uid }}"
        group: "{{ iopulse_account.name }}"
        system: true
        home: /
        create_home: false
        shell: /usr/sbin/nologin
      when: iopulse_user_by_name == ''
