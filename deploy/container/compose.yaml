# The server side on one host. Its Kafka has no login, so keep port 9092 to a trusted network.
# Set IOPULSE_HOST to the name by which the nodes reach this host, and IOPULSE_TOKEN and
# POSTGRES_PASSWORD to what `openssl rand -hex 16` prints.
name: iopulse

x-iopulse: &iopulse
  build:
    context: ../..
    dockerfile: deploy/container/Containerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?}
    IOPULSE_TOKEN: ${IOPULSE_TOKEN:?}

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    ports: ["9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: NODES://:9092,INSIDE://:19092,CONTROLLER://localhost:19093
      KAFKA_ADVERTISED_LISTENERS: NODES://${IOPULSE_HOST:?}:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: NODES:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: iopulse
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}

  # It and the dashboard end if what they need is not up yet, and are started again.
  processor:
    <<: *iopulse
    command: [run, --brokers, "kafka:19092", --db, "postgresql://iopulse@postgres/iopulse",
              -o, "prometheus.listen=0.0.0.0:9469"]
    ports: ["127.0.0.1:9469:9469"]
    depends_on: [kafka, postgres]

  dashboard:
    <<: *iopulse
    command: [serve, --db, "postgresql://iopulse@postgres/iopulse", --listen, "0.0.0.0:9470"]
    ports: ["9470:9470"]
    depends_on: [processor]

volumes:
  kafka:
  postgres:
