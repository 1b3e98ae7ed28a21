---
all:
  vars:
    iopulse_package_folder: "{{ playbook_dir }}/../../build/packages"
    # Two numbers that no user or group has on any host.
    iopulse_agent_uid: 470
    iopulse_server_uid: 471
    iopulse_kafka_brokers: [kafka1:9093, kafka2:9093, kafka3:9093]
    iopulse_kafka_ca_file: kafka-ca.pem
    # From a file that ansible-vault keeps: -e @secrets.yml --ask-vault-pass
    iopulse_agent_password: "{{ vault_iopulse_agent_password }}"
    iopulse_server_password: "{{ vault_iopulse_server_password }}"
  children:
    iopulse_kafka_admin:
      hosts:
        kafka1:
      vars:
        iopulse_kafka_admin_config: /etc/kafka/admin.properties
    iopulse_servers:
      hosts:
        monitor1:
      vars:
        iopulse_server_settings:
          prometheus:
            listen: 0.0.0.0:9469
    iopulse_feeds:
      hosts:
        slurm1:
    iopulse_agents:
      hosts:
        node[001:100]:
        oss[1:4]:
        mds1:
