# Plaza on one machine. Settings and passwords are in .env; see docs/deploying.md.
name: plaza

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  # Docker's default driver keeps every line, and a busy node would fill the disk.
  logging:
    driver: local

x-plaza: &plaza
  <<: *service
  build:
    context: ..
    dockerfile: docker/Dockerfile
  env_file: .env
  environment:
    PLAZA_DATABASE_URL: postgres://plaza:${POSTGRES_PASSWORD:?add it to .env}@postgres:5432/plaza
    PLAZA_REDIS_URL: redis://:${REDIS_PASSWORD:?add it to .env}@redis:6379
    PLAZA_NATS_URL: nats://plaza:${NATS_PASSWORD:?add it to .env}@nats:4222
    PLAZA_METRICS_TOKEN: ${PLAZA_METRICS_TOKEN:?add it to .env}
    # It is in .env, and Plaza has no use for it.
    GRAFANA_PASSWORD: ""
  # The folder holds the record of revocations, and the site that a restore has replaced. Neither can be rebuilt.
  volumes: ["plaza:/var/lib/plaza"]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-probe: &probe
  interval: 5s
  timeout: 5s
  # Long enough for a server to recover from a crash.
  start_period: 5m

services:
  plaza:
    <<: *plaza
    command: [serve]
    # Plain HTTP, so only a proxy on this machine may reach it.
    ports: ["127.0.0.1:8080:8080"]
    # A node takes up to 15 s to answer what it has taken, and Docker would kill it after 10.
    stop_grace_period: 30s
    depends_on:
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
      nats: {condition: service_healthy}

  migrate:
    <<: *plaza
    command: [migrate]
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    <<: *service
    image: postgres:18-trixie
    environment:
      POSTGRES_USER: plaza
      POSTGRES_DB: plaza
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    # Parallel queries and index builds outgrow Docker's 64 MB.
    shm_size: 512mb
    stop_grace_period: 1m
    healthcheck:
      <<: *probe
      # Over TCP: the server that sets up a new volume answers on its socket alone, and then stops.
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=plaza]

  redis:
    <<: *service
    image: redis:8-alpine
    command: [redis-server, /etc/redis.conf]
    configs: [{source: redis, target: /etc/redis.conf}]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  nats:
    <<: *service
    image: nats:2.12-alpine
    command: [nats-server, --config, /etc/nats.conf]
    configs: [{source: nats, target: /etc/nats.conf}]
    volumes: ["nats:/data"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [metrics_token]

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?add it to .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/plaza.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/plaza.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/plaza.yml:ro
      - ./grafana/plaza.json:/etc/grafana/dashboards/plaza.json:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

# Passwords go in files, since any user of the machine can read a command line.
configs:
  redis:
    content: |
      requirepass "${REDIS_PASSWORD}"
      appendonly yes
      appendfsync everysec
      save ""
      # Read models live here, and must not lose keys.
      maxmemory-policy noeviction
  nats:
    content: |
      http: "127.0.0.1:8222"
      authorization { user: plaza, password: "${NATS_PASSWORD}" }
      jetstream { store_dir: "/data" }

# Prometheus does not expand variables in its configuration, so it reads the token from a file.
secrets:
  metrics_token:
    environment: PLAZA_METRICS_TOKEN

volumes:
  plaza:
  postgres:
  redis:
  nats:
  prometheus:
  grafana:
