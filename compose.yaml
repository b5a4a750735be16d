# A cluster on one machine, to try Kerf's roles: see docs/cluster.md.
#
#   export KERF_SECRET=$(openssl rand -hex 16)    # keep it: the volumes remember it
#   docker compose up --build
#
# The cluster tests read this file and start the same nodes as plain processes.
name: kerf

x-secret: &secret ${KERF_SECRET:?set KERF_SECRET, for example to the output of openssl rand -hex 16}

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 40s
  mem_limit: 1g
  volumes: [./deploy/cluster/kerf.yaml:/etc/kerf/kerf.yaml:ro]
  environment:
    KERF_CONFIG: /etc/kerf/kerf.yaml
    KERF_PEER_SECRET: *secret
    PGPASSWORD: *secret
    AWS_ACCESS_KEY_ID: kerf
    AWS_SECRET_ACCESS_KEY: *secret
    AWS_EC2_METADATA_DISABLED: "true"
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}
    s3: {condition: service_started}

services:
  gateway-1:
    <<: *node
    command: [serve, --roles=gateway, --node-name=gateway-1]
    ports: ["127.0.0.1:3110:3100", "127.0.0.1:4317:3100", "127.0.0.1:4318:3100"]
  gateway-2:
    <<: *node
    command: [serve, --roles=gateway, --node-name=gateway-2]
    ports: ["127.0.0.1:3111:3100"]
  realtime-1:
    <<: *node
    command: [serve, --roles=realtime, --node-name=realtime-1]
  realtime-2:
    <<: *node
    command: [serve, --roles=realtime, --node-name=realtime-2]
  backup-1:
    <<: *node
    command: [serve, --roles=backup, --node-name=backup-1]
  historical-1:
    <<: *node
    command: [serve, --roles=historical, --node-name=historical-1]
  historical-2:
    <<: *node
    command: [serve, --roles=historical, --node-name=historical-2]
  federator-1:
    <<: *node
    command: [serve, "--roles=federator,ruler,console", --node-name=federator-1]
    ports: ["127.0.0.1:3100:3100"]
  federator-2:
    <<: *node
    command: [serve, "--roles=federator,ruler,console", --node-name=federator-2]
    ports: ["127.0.0.1:3102:3100"]
  rollup-1:
    <<: *node
    command: [serve, "--roles=rollup", --node-name=rollup-1]
    ports: ["127.0.0.1:3120:3100"]

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      timeout: 20s
      retries: 12
  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: [postgres:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: kerf
      POSTGRES_PASSWORD: *secret
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, kerf]
      interval: 2s
      retries: 30
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    volumes: [s3:/data]
    command: [server, -s3, -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=100]
    environment:
      AWS_ACCESS_KEY_ID: kerf
      AWS_SECRET_ACCESS_KEY: *secret
  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes: [./deploy/cluster/grafana.yaml:/etc/grafana/provisioning/datasources/kerf.yaml:ro]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: *secret
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"

volumes:
  kafka:
  postgres:
  s3:
