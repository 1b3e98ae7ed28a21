---
- name: Install the package
  ansible.builtin.import_tasks: package.yml
  tags: [packages]

- name: Copy the brokers' certificate authority
  ansible.builtin.copy:
    src: "{{ iopulse_kafka_ca_file }}"
    dest: /etc/iopulse/kafka-ca.pem
    mode: "0644"
  when: iopulse_kafka_ca_file | length > 0
  notify: Restart iopulse

# libpq refuses a file that a group can read.
- name: Write the secrets
  ansible.builtin.copy:
    content: "{{ iopulse_secrets[item] }}\n"
    dest: /etc/iopulse/{{ item }}
    owner: "{{ iopulse_user }}"
    group: "{{ iopulse_user }}"
    mode: "0400"
  loop: "{{ iopulse_secrets | dict2items | selectattr('value') | map(attribute='key') }}"
  no_log: true
  notify: Restart iopulse

- name: Write the settings
  ansible.builtin.template:
    src: settings.conf.j2
    dest: /etc/iopulse/{{ iopulse_part }}.conf
    owner: root
    group: "{{ iopulse_user }}"
    mode: "0640"
    validate: "{{ 'iopulse plugins -c %s' if iopulse_is_server else omit }}"
  notify: Restart iopulse

- name: Give the agent what its sources need
  ansible.builtin.include_tasks: privileges.yml
  when: iopulse_part == 'agent'

- name: Restart what was changed, so that nothing starts twice
  ansible.builtin.meta: flush_handlers

- name: Run the services
  ansible.builtin.systemd:
    name: "{{ item.key }}"
    enabled: "{{ item.value }}"
    state: "{{ 'started' if item.value else 'stopped' }}"
  loop: "{{ iopulse_units | dict2items }}"
  tags: [services]
