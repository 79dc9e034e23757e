# A whole system on one machine: docker compose up --build. See docs/deployment.md.
name: banditstream

x-banditstream: &banditstream
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    # 4.3.0 to 4.4.0 can lose part of a transaction when they restart: see docs/guarantees.md.
    image: apache/kafka:4.2.2
    environment:
      KAFKA_NODE_ID: 0
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 0@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      retries: 12
    restart: unless-stopped

  # Makes the HTTP token on the first start, for the workers and Prometheus to read.
  token:
    <<: *banditstream
    user: "0"
    network_mode: none
    working_dir: /secrets
    entrypoint:
      - sh
      - -c
      - test -s token || python3 -c 'import secrets; print(secrets.token_urlsafe())' > token
    volumes: ["secrets:/secrets"]

  # Each replica has an anonymous volume at /data, and restores itself from Kafka without it.
  worker:
    <<: *banditstream
    environment:
      BANDITSTREAM_BROKERS: kafka:19092
      BANDITSTREAM_TOKEN_FILE: /secrets/token
      BANDITSTREAM_VARIANTS: random:1,blend:9
    deploy:
      replicas: 2
    ports: ["127.0.0.1:6066-6073:6066"]
    volumes: ["secrets:/secrets:ro"]
    depends_on:
      kafka: {condition: service_healthy}
      token: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen('http://127.0.0.1:6066/readyz')
      interval: 5s
      start_period: 5m
    stop_grace_period: 60s
    restart: unless-stopped

  traffic:
    <<: *banditstream
    command: [demo, --brokers, "kafka:19092", --no-worker, --seconds, "0"]
    depends_on:
      worker: {condition: service_healthy}
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - secrets:/secrets:ro
      - prometheus:/prometheus
    depends_on:
      token: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  kafka:
  prometheus:
  secrets:
