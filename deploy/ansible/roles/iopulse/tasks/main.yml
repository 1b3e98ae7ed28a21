---
- name: Check the variables
  ansible.builtin.assert:
    that:
      - iopulse_part in ['agent', 'feed', 'server', 'acls']
      - iopulse_kafka_brokers | length > 0
    fail_msg: Set iopulse_kafka_brokers, and iopulse_part to agent, feed, server or acls.
    quiet: true

- name: Set up Kafka's rights
  ansible.builtin.include_tasks: acls.yml
  when: iopulse_part == 'acls'

# Every host gets both: a Lustre server must know the user that runs probes, too.
- name: Make the users before the packages do
  ansible.builtin.include_tasks:
    file: user.yml
    apply:
      tags: [users]
  loop: "{{ iopulse_accounts | rejectattr('uid', 'in', ['', none]) }}"
  loop_control:
    loop_var: iopulse_account
    label: "{{ iopulse_account.name }}"
  when: iopulse_part != 'acls'
  tags: [users]

- name: Set up the host
  ansible.builtin.include_tasks: host.yml
  when: iopulse_part != 'acls'
