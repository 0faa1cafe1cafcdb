# recod with PostgreSQL and Kafka, on one machine. docs/deployment.md has the steps.
name: recod

x-recod: &recod
  image: recod:local
  pull_policy: never              # `make image` writes it, and `docker load` loads it
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes:
    - ./rules:/etc/recod:ro       # the folder and not its files, so that recod sees an edit
    - data:/var/lib/recod
  depends_on:
    postgres: {condition: service_healthy}
    topics: {condition: service_completed_successfully}

x-stack: &stack
  DATABASE_URL: postgres://recod:${POSTGRES_PASSWORD:?put it in .env}@postgres:5432/recod
  KAFKA_BROKERS: kafka:9092

services:
  recod:
    <<: *recod
    # No balancer watches this one node, so a drain would only delay its restart.
    command: [serve, --rules=/etc/recod, "--listen=:8080", "--admin=:8081", --drain-delay=0s]
    environment:
      <<: *stack
      RECOD_TOKEN: ${RECOD_TOKEN:?put it in .env}
      RECOD_ADMIN_TOKEN: ${RECOD_ADMIN_TOKEN:?put it in .env}
      RECOD_METRICS_TOKEN: ${RECOD_METRICS_TOKEN:?put it in .env}
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]
    stop_grace_period: 40s        # 20 s for the requests under way, and the rest to write out counters and the journal
    restart: unless-stopped

  # Run this each night: docker compose run --rm build
  build:
    <<: *recod
    profiles: [jobs]
    command: [build, --journal, --rules=/etc/recod]
    environment: *stack

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: recod
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because a new database first runs a temporary server on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=recod]
      interval: 2s
      retries: 60
    restart: unless-stopped

  kafka:
    image: &kafka apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped

  # Waits for Kafka, creates the topic of watches, and ends.
  topics:
    image: *kafka
    entrypoint: [/opt/kafka/bin/kafka-topics.sh]
    command: [--bootstrap-server, "kafka:9092", --create, --if-not-exists, --topic, watches, --partitions, "6"]
    depends_on: [kafka]

volumes:
  data:
  postgres:
  kafka:
