---
iopulse_is_server: "{{ iopulse_part == 'server' }}"
iopulse_side: "{{ 'server' if iopulse_is_server else 'agent' }}"
iopulse_user: iopulse-{{ iopulse_side }}
iopulse_package: "{{ 'iopulse' if iopulse_is_server else 'iopulse-agent' }}"
iopulse_password: "{{ iopulse_server_password if iopulse_is_server else iopulse_agent_password }}"

iopulse_accounts:
  - name: iopulse-agent
    uid: "{{ iopulse_agent_uid }}"
    gid: "{{ iopulse_agent_gid }}"
    units: iopulse-agent iopulse-feed
  - name: iopulse-server
    uid: "{{ iopulse_server_uid }}"
    gid: "{{ iopulse_server_gid }}"
    units: iopulse-processor iopulse-dashboard

# Each with whether it is to run.
iopulse_units: >-
  {{ {'iopulse-processor': true, 'iopulse-dashboard': iopulse_dashboard | bool}
     if iopulse_is_server else {'iopulse-' ~ iopulse_part: true} }}

iopulse_secrets: >-
  {{ {iopulse_side ~ '.password': iopulse_password} | combine(iopulse_server_secrets if iopulse_is_server else {}) }}
iopulse_server_secrets:
  token: "{{ iopulse_dashboard_token }}"
  pgpass: >-
    {{ '*:*:*:*:' ~ iopulse_database_password | string | regex_replace('([:\\])', '\\\1')
       if iopulse_database_password else '' }}

iopulse_common_settings:
  kafka:
    brokers: "{{ [iopulse_kafka_brokers] | flatten | join(',') }}"
    prefix: "{{ iopulse_kafka_prefix }}"
  librdkafka: >-
    {{ (iopulse_login_settings if iopulse_password else {})
       | combine({'ssl.ca.location': '/etc/iopulse/kafka-ca.pem'} if iopulse_kafka_ca_file else {}) }}
iopulse_login_settings:
  security.protocol: "{{ iopulse_kafka_protocol }}"
  sasl.mechanisms: "{{ iopulse_kafka_mechanism }}"
  sasl.username: "{{ iopulse_server_login if iopulse_is_server else iopulse_agent_login }}"
  sasl.password: ${file:/etc/iopulse/{{ iopulse_side }}.password}
iopulse_part_settings:
  agent:
    agent:
      state_dir: /var/lib/iopulse
  feed:
    agent:
      state_dir: /var/lib/iopulse-feed
      source: slurm
  server:
    general:
      readable_by: group
    database:
      path: "{{ iopulse_database }}"
    serve: "{{ {'token_file': '/etc/iopulse/token'} if iopulse_is_server and iopulse_dashboard_token else {} }}"
iopulse_settings: >-
  {{ iopulse_common_settings | combine(iopulse_part_settings[iopulse_part],
       lookup('vars', 'iopulse_' ~ iopulse_part ~ '_settings'), recursive=true) }}

# What shows that a host needs a drop-in.
iopulse_privilege_signs:
  lustre: /sys/fs/lustre
  gpfs: /usr/lpp/mmfs/bin/mmpmon
iopulse_sources: "{{ [iopulse_settings.agent.source | default([])] | flatten | join(' ') | regex_findall('[^, ]+') }}"
iopulse_found_privileges: >-
  {{ iopulse_signs.results | selectattr('stat.exists') | map(attribute='item.key') | list
     + iopulse_sources | intersect(['vfs']) }}
iopulse_privileges: >-
  {{ iopulse_found_privileges if iopulse_agent_privileges == 'found' else iopulse_agent_privileges }}

iopulse_acl_tool: >-
  {{ iopulse_kafka_acls_command + ['--bootstrap-server', iopulse_common_settings.kafka.brokers]
     + (['--command-config', iopulse_kafka_admin_config] if iopulse_kafka_admin_config else []) }}
# The processors write input too: they tell a quiet partition that the others are heard.
iopulse_acls:
  - principal: "{{ iopulse_agent_principal }}"
    resource: [--topic, "{{ iopulse_kafka_prefix }}.input"]
    operations: [Write]
  - principal: "{{ iopulse_server_principal }}"
    resource: [--topic, "{{ iopulse_kafka_prefix }}.", --resource-pattern-type, prefixed]
    operations: [Create, Read, Write, DescribeConfigs]
  - principal: "{{ iopulse_server_principal }}"
    resource: [--group, "{{ iopulse_kafka_prefix }}.", --resource-pattern-type, prefixed]
    operations: [Read]
