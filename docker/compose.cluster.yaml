# The cluster of scripts/cluster, in containers on one machine, without TLS and without Patroni. It shares .env with
# compose.yaml; see docs/deploying.md.
name: plaza-cluster

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-healthy: &healthy {condition: service_healthy}

x-settings: &settings
  PLAZA_REDIS_URL: redis+sentinel://:${REDIS_PASSWORD}@sentinel-1,sentinel-2,sentinel-3/plaza
  PLAZA_NATS_URL: "nats://plaza:${NATS_PASSWORD}@nats-1:4222,nats://plaza:${NATS_PASSWORD}@nats-2:4222,\
    nats://plaza:${NATS_PASSWORD}@nats-3:4222"
  PLAZA_STREAM_REPLICAS: "3"
  PLAZA_PICTURES: /var/lib/pictures
  # It is in .env, and a change to it should restart no node.
  POSTGRES_PRIMARY: ""

services:
  nginx:
    <<: *service
    image: nginx:1.30-alpine
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./cluster/nginx.conf:/etc/nginx/nginx.conf:ro", "./nginx:/etc/nginx/plaza:ro"]
    networks: {default: {ipv4_address: &proxy 10.203.0.2}}
    depends_on:
      commands-1: *healthy
      commands-2: *healthy
      sales-1: *healthy
      sales-2: *healthy
      queries-1: *healthy
      queries-2: *healthy

  commands-1:
    extends: {file: compose.yaml, service: plaza}
    command: [serve, --role, commands]
    environment:
      <<: *settings
      PLAZA_DATABASE_URL: postgres://plaza:${POSTGRES_PASSWORD}@pgbouncer:6432/plaza
      PLAZA_TRUSTED_PROXIES: *proxy
      # Both as in PgBouncer's connect_query, since a node's own timeout lands on any connection.
      PLAZA_QUERY_TIMEOUT_MS: "10000"
      PLAZA_STATEMENT_TIMEOUT_MS: "10000"
    ports: !reset []
    volumes: ["commands-1:/var/lib/plaza", "pictures:/var/lib/pictures"]
    depends_on: !override
      migrate: {condition: service_completed_successfully}
      nats-1: *healthy
      nats-2: *healthy
      nats-3: *healthy
      sentinel-1: *healthy
      sentinel-2: *healthy
      sentinel-3: *healthy
  commands-2:
    extends: commands-1
    volumes: ["commands-2:/var/lib/plaza"]
  # nginx sends purchases and entries here. Their pool in PgBouncer is their own too.
  sales-1:
    extends: commands-1
    environment:
      PLAZA_DATABASE_URL: postgres://plaza:${POSTGRES_PASSWORD}@pgbouncer:6432/plaza_sales
    volumes: ["sales-1:/var/lib/plaza"]
  sales-2:
    extends: sales-1
    volumes: ["sales-2:/var/lib/plaza"]
  queries-1:
    extends: commands-1
    command: [serve, --role, queries]
    volumes: ["queries-1:/var/lib/plaza"]
  queries-2:
    extends: queries-1
    volumes: ["queries-2:/var/lib/plaza"]
  workers-1:
    extends: commands-1
    command: [serve, --role, workers]
    volumes: ["workers-1:/var/lib/plaza"]
  workers-2:
    extends: workers-1
    volumes: ["workers-2:/var/lib/plaza"]

  # Plaza's other commands run here too, since they need the pool of whole sessions.
  migrate:
    extends: {file: compose.yaml, service: migrate}
    environment:
      <<: *settings
      PLAZA_DATABASE_URL: postgres://plaza:${POSTGRES_PASSWORD}@pgbouncer:6432/plaza_session
    volumes: ["migrate:/var/lib/plaza", "pictures:/var/lib/pictures"]
    depends_on: !override
      pgbouncer: *healthy

  pgbouncer:
    <<: *service
    # It has no official image. Debian 13 has 1.24, and prepared statements need 1.21.
    build:
      context: cluster
      dockerfile_inline: |
        FROM debian:trixie-slim
        RUN apt-get update && apt-get install -y --no-install-recommends pgbouncer postgresql-client \
            && rm -rf /var/lib/apt/lists/*
        USER nobody
    command: [/usr/sbin/pgbouncer, /etc/pgbouncer.ini]
    configs: [{source: pgbouncer, target: /etc/pgbouncer.ini}, {source: pgbouncer-users, target: /etc/pgbouncer.users}]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD}
      # So that a new primary makes a new container. A change to a config alone may not.
      POSTGRES_PRIMARY: &primary ${POSTGRES_PRIMARY:-postgres-1}
    # At SIGTERM it waits for every client to leave.
    stop_signal: SIGQUIT
    healthcheck:
      test: [CMD, psql, -Xq, --host=127.0.0.1, --port=6432, --username=plaza, --command=SELECT, plaza]
      interval: 5s
      timeout: 5s
      start_period: 1m
    depends_on: {postgres-1: *healthy, postgres-2: *healthy}

  postgres-1:
    extends: {file: compose.yaml, service: postgres}
    user: postgres
    command: [bash, /etc/start-postgres.sh, postgres-1]
    environment:
      POSTGRES_PRIMARY: *primary
    configs: [{source: replication, target: /docker-entrypoint-initdb.d/replication.sh}]
    volumes: ["postgres-1:/var/lib/postgresql", "./cluster/start-postgres.sh:/etc/start-postgres.sh:ro"]
  postgres-2:
    extends: postgres-1
    command: [bash, /etc/start-postgres.sh, postgres-2]
    volumes: ["postgres-2:/var/lib/postgresql"]

  nats-1:
    extends: {file: compose.yaml, service: nats}
    command: [nats-server, --config, /etc/nats.conf, --name, nats-1]
    volumes: ["nats-1:/data"]
  nats-2:
    extends: nats-1
    command: [nats-server, --config, /etc/nats.conf, --name, nats-2]
    volumes: ["nats-2:/data"]
  nats-3:
    extends: nats-1
    command: [nats-server, --config, /etc/nats.conf, --name, nats-3]
    volumes: ["nats-3:/data"]

  # Fixed addresses in place of `resolve-hostnames`: a stopped container's name does not resolve, and sentinels that
  # keep asking for it may never fail over.
  redis-1:
    extends: {file: compose.yaml, service: redis}
    user: redis
    # Redis and Sentinel write who is the primary to their file, so each has a copy in its volume, made once. The
    # image's own entry point would add modules, which would be written there too.
    entrypoint:
      - sh
      - -ec
      - |
        if [ ! -s /data/redis.conf ]; then
          { cat /etc/redis.conf; echo "$$AT_FIRST"; } >/data/redis.new
          mv /data/redis.new /data/redis.conf
        fi
        exec "$$@"
      - sh
    command: [redis-server, /data/redis.conf]
    volumes: ["redis-1:/data"]
    networks: {default: {ipv4_address: 10.203.0.11}}
  redis-2:
    extends: redis-1
    environment:
      AT_FIRST: replicaof 10.203.0.11 6379
    volumes: ["redis-2:/data"]
    networks: {default: {ipv4_address: 10.203.0.12}}

  sentinel-1:
    extends: redis-1
    command: [redis-server, /data/redis.conf, --sentinel]
    configs: !override [{source: sentinel, target: /etc/redis.conf}]
    volumes: ["sentinel-1:/data"]
    networks: {default: {ipv4_address: 10.203.0.21}}
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 26379 sentinel ckquorum plaza | grep -q ^OK"]
    depends_on: {redis-1: *healthy, redis-2: *healthy}
  sentinel-2:
    extends: sentinel-1
    volumes: ["sentinel-2:/data"]
    networks: {default: {ipv4_address: 10.203.0.22}}
  sentinel-3:
    extends: sentinel-1
    volumes: ["sentinel-3:/data"]
    networks: {default: {ipv4_address: 10.203.0.23}}

  prometheus:
    extends: {file: compose.yaml, service: prometheus}
    command: [--config.file=/etc/prometheus/cluster.yml, --storage.tsdb.path=/prometheus]
  grafana:
    extends: {file: compose.yaml, service: grafana}

networks:
  default:
    ipam:
      # Docker hands out the upper half only, so no container takes a stopped one's fixed address.
      config: [{subnet: 10.203.0.0/24, gateway: 10.203.0.1, ip_range: 10.203.0.128/25}]

configs:
  # The server that sets up a new volume never reads these lines, so its commits wait for no standby.
  replication:
    content: |
      echo "host replication plaza all scram-sha-256" >>"$$PGDATA/pg_hba.conf"
      echo "synchronous_standby_names = 'ANY 1 (standby)'" >>"$$PGDATA/postgresql.conf"
      echo "wal_keep_size = 1GB" >>"$$PGDATA/postgresql.conf"
  pgbouncer:
    content: |
      [databases]
      plaza = host=${POSTGRES_PRIMARY:-postgres-1} dbname=plaza connect_query='SET statement_timeout = 10000; SET random_page_cost = 1'
      plaza_sales = host=${POSTGRES_PRIMARY:-postgres-1} dbname=plaza connect_query='SET statement_timeout = 10000; SET random_page_cost = 1'
      plaza_session = host=${POSTGRES_PRIMARY:-postgres-1} dbname=plaza pool_mode=session
      [pgbouncer]
      listen_addr = 0.0.0.0
      listen_port = 6432
      unix_socket_dir =
      auth_type = scram-sha-256
      auth_file = /etc/pgbouncer.users
      admin_users = plaza
      pool_mode = transaction
      max_prepared_statements = 500
      max_client_conn = 1000
      default_pool_size = 40
      server_login_retry = 0.5
      ; A container that restarts may get another address.
      dns_max_ttl = 1
      dns_nxdomain_ttl = 1
      log_connections = 0
      log_disconnections = 0
  pgbouncer-users:
    content: |
      "plaza" "${POSTGRES_PASSWORD}"
  nats:
    content: |
      http: "127.0.0.1:8222"
      authorization { user: plaza, password: "${NATS_PASSWORD}" }
      jetstream { store_dir: "/data" }
      cluster {
        name: plaza
        listen: "0.0.0.0:6222"
        # Nodes know all three by name, and addresses go out of date.
        no_advertise: true
        authorization { user: route, password: "${NATS_PASSWORD}" }
        routes: [
          "nats-route://route:${NATS_PASSWORD}@nats-1:6222"
          "nats-route://route:${NATS_PASSWORD}@nats-2:6222"
          "nats-route://route:${NATS_PASSWORD}@nats-3:6222"
        ]
      }
  redis:
    content: |
      dir /data
      requirepass "${REDIS_PASSWORD}"
      masterauth "${REDIS_PASSWORD}"
      appendonly yes
      save ""
      maxmemory-policy noeviction
      repl-diskless-sync-delay 0
  sentinel:
    content: |
      port 26379
      requirepass "${REDIS_PASSWORD}"
      sentinel monitor plaza 10.203.0.11 6379 2
      sentinel auth-pass plaza "${REDIS_PASSWORD}"
      sentinel down-after-milliseconds plaza 2000
      sentinel failover-timeout plaza 5000

secrets:
  metrics_token:
    environment: PLAZA_METRICS_TOKEN

volumes:
  commands-1:
  commands-2:
  sales-1:
  sales-2:
  queries-1:
  queries-2:
  workers-1:
  workers-2:
  migrate:
  pictures:
  postgres-1:
  postgres-2:
  nats-1:
  nats-2:
  nats-3:
  redis-1:
  redis-2:
  sentinel-1:
  sentinel-2:
  sentinel-3:
  prometheus:
  grafana:
