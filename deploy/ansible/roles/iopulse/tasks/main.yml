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

- name: Set up the host
  ansible.builtin.include_tasks: host.yml
  when: iopulse_part != 'acls'
