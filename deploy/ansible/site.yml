---
# ansible-playbook -i inventory.yml site.yml; inventory.example.yml shows what it needs.
- name: Give each login its rights in Kafka
  hosts: iopulse_kafka_admin
  become: true
  gather_facts: false
  roles:
    - role: iopulse
      iopulse_part: acls

- name: Run the processors, which make the topics
  hosts: iopulse_servers
  become: true
  serial: 1
  roles:
    - role: iopulse
      iopulse_part: server

- name: Run the job feeds
  hosts: iopulse_feeds
  become: true
  roles:
    - role: iopulse
      iopulse_part: feed

- name: Run the agents
  hosts: iopulse_agents
  become: true
  # A mistake in the settings stops the play at the first node.
  serial: [1, 100%]
  roles:
    - role: iopulse
      iopulse_part: agent
