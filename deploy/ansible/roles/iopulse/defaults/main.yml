---
# What the host gets: agent, feed, server or acls.
iopulse_part: agent

# The folder of the controller in which cpack or rpmbuild left the packages. Without it, they come
# from the host's repositories.
iopulse_package_folder: ""

# The UIDs of the users iopulse-agent and iopulse-server. Slurm and Lustre know a user by its UID, so
# set them for all hosts. Without them, each host picks its own.
iopulse_agent_uid: ""
iopulse_server_uid: ""
# Their groups have the same names. A group that exists keeps its GID.
iopulse_agent_gid: "{{ iopulse_agent_uid }}"
iopulse_server_gid: "{{ iopulse_server_uid }}"

iopulse_kafka_brokers: []
iopulse_kafka_prefix: iopulse
# Without a password there is no login, and these are not used.
iopulse_kafka_protocol: SASL_SSL
iopulse_kafka_mechanism: PLAIN
# On the controller. Without it, the host's own authorities are trusted.
iopulse_kafka_ca_file: ""

# The job feed logs in as an agent.
iopulse_agent_login: iopulse-agent
iopulse_agent_password: ""
iopulse_server_login: iopulse-server
iopulse_server_password: ""

# Any other setting, as {section: {key: value}}. A list gives the key several times.
iopulse_agent_settings: {}
iopulse_feed_settings: {}
iopulse_server_settings: {}

# Of the drop-ins lustre, gpfs and vfs, those that the agent gets. "found" goes by what the host has,
# and gives vfs if agent.source names it.
iopulse_agent_privileges: found

iopulse_database: /var/lib/iopulse-server/io.db
# For a postgresql:// database.
iopulse_database_password: ""
iopulse_dashboard: true
# Needed if serve.listen is not on loopback. Without it, the dashboard makes one, and keeps it in
# /var/lib/iopulse-server/token.
iopulse_dashboard_token: ""

# On the host in iopulse_kafka_admin: Kafka's tool, and the file with an administrator's login.
iopulse_kafka_acls_command: [/opt/kafka/bin/kafka-acls.sh]
iopulse_kafka_admin_config: ""
# With certificates or Kerberos, these are not the logins.
iopulse_agent_principal: User:{{ iopulse_agent_login }}
iopulse_server_principal: User:{{ iopulse_server_login }}
