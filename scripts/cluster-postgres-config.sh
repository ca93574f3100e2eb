#!/usr/bin/env bash
# The configuration of etcd, Patroni, Postgres, HAProxy and PgBouncer for scripts/cluster, which sources this.
# shellcheck disable=SC2154 # It sets $dir and $password.

configure_etcd() {
  local number members=""
  for number in 1 2 3; do members+=,etcd-$number=https://$(addresses etcd-peer-$number); done
  cat >"$dir/etcd-$1.yml" <<END
name: etcd-$1
data-dir: "$dir/etcd-$1"
listen-client-urls: https://$(addresses "etcd-$1")
advertise-client-urls: https://$(addresses "etcd-$1")
listen-peer-urls: https://$(addresses "etcd-peer-$1")
initial-advertise-peer-urls: https://$(addresses "etcd-peer-$1")
initial-cluster: ${members#,}
# Patroni speaks JSON to etcd.
enable-grpc-gateway: true
enable-v2: false
auto-compaction-retention: "1"
logger: zap
client-transport-security:
  cert-file: "$dir/tls/cert.pem"
  key-file: "$dir/tls/key.pem"
# Members have no password for each other, so they show a certificate.
peer-transport-security:
  cert-file: "$dir/tls/cert.pem"
  key-file: "$dir/tls/key.pem"
  trusted-ca-file: "$dir/tls/ca.pem"
  client-cert-auth: true
END
}

configure_patroni() {
  local login="password: \"$password\", sslmode: verify-full, sslrootcert: \"$dir/tls/ca.pem\""
  cat >"$dir/patroni-$1.yml" <<END
scope: plaza
name: postgres-$1
etcd3:
  hosts: $(addresses etcd-{1,2,3})
  protocol: https
  cacert: "$dir/tls/ca.pem"
  username: root
  password: "$password"
restapi:
  listen: $(addresses "patroni-$1")
  connect_address: $(addresses "patroni-$1")
  certfile: "$dir/tls/cert.pem"
  keyfile: "$dir/tls/key.pem"
  cafile: "$dir/tls/ca.pem"
  # The password guards only changes, so every client must also show a certificate.
  verify_client: required
  authentication: {username: plaza, password: "$password"}
ctl:
  cacert: "$dir/tls/ca.pem"
  certfile: "$dir/tls/cert.pem"
  keyfile: "$dir/tls/key.pem"
# A watchdog would restart the whole machine, which the three servers share.
watchdog: {mode: "off"}
bootstrap:
  initdb: [{encoding: UTF8}, {locale: C}, data-checksums]
  dcs:
    # A standby takes over when the dead primary's lease ends. Patroni supports no lease shorter than 20 seconds.
    ttl: 20
    loop_wait: 2
    retry_timeout: 8
    # No commit is answered before a standby has it on its disk, and only that standby may take over.
    synchronous_mode: true
    synchronous_mode_strict: true
    postgresql:
      use_pg_rewind: true
      parameters: {max_connections: 300, wal_keep_size: 1GB}
postgresql:
  listen: $(addresses "postgres-$1")
  connect_address: $(addresses "postgres-$1")
  data_dir: "$dir/postgres-$1"
  pgpass: "$dir/postgres-$1.pgpass"
  authentication:
    superuser: {username: plaza, $login}
    replication: {username: replicator, $login}
  basebackup: {checkpoint: fast}
  # An old primary that cannot be rewound takes a new copy.
  remove_data_directory_on_rewind_failure: true
  parameters:
    unix_socket_directories: ""
    # Commits on a new primary wait until the other standby has reconnected.
    wal_retrieve_retry_interval: 200ms
    password_encryption: scram-sha-256
    ssl: "on"
    ssl_cert_file: "$dir/tls/cert.pem"
    ssl_key_file: "$dir/tls/key.pem"
  pg_hba:
    - hostssl all plaza 127.0.0.1/32 scram-sha-256
    - hostssl replication replicator 127.0.0.1/32 scram-sha-256
END
}

# HAProxy passes bytes on, so TLS and the password are between PgBouncer and Postgres.
configure_haproxy() {
  local number
  cat >"$dir/haproxy.cfg" <<END
global
  maxconn 500
listen primary
  bind $(addresses haproxy)
  mode tcp
  timeout connect 2s
  timeout check 5s
  # Longer than PgBouncer keeps an idle connection, and than a long statement takes.
  timeout client 24h
  timeout server 24h
  # Only the Patroni that holds the lease answers this with a 200.
  option httpchk OPTIONS /primary
  default-server check check-ssl verify required ca-file "$dir/tls/ca.pem" crt "$dir/tls/both.pem"
  # A dead machine closes no connection, so HAProxy closes them.
  default-server inter 1s downinter 500ms fall 3 rise 1 on-marked-down shutdown-sessions
END
  for number in 1 2 3; do
    echo "  server postgres-$number $(addresses postgres-$number) port $(port patroni-$number)"
  done >>"$dir/haproxy.cfg"
}

# transaction_pool NAME DATABASE: a node's own timeout lands on any connection, so all have the same from the start.
transaction_pool() {
  echo "$1 = host=127.0.0.1 port=$(port haproxy) dbname=$2 connect_query='SET statement_timeout = 10000; SET random_page_cost = 1'"
}

# pools_of DATABASE: PgBouncer's lines for a pool of transactions and a pool of whole sessions.
pools_of() {
  transaction_pool "$1" "$1"
  echo "$1_session = host=127.0.0.1 port=$(port haproxy) dbname=$1 pool_mode=session"
}

configure_pgbouncer() {
  {
    echo "[databases]"
    pools_of plaza
    # A rush cannot take the other nodes' connections.
    transaction_pool plaza_sales plaza
  } >"$dir/databases.ini"
  echo "\"plaza\" \"$password\"" >"$dir/users.txt"
  cat >"$dir/pgbouncer.ini" <<END
%include $dir/databases.ini
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $(port pgbouncer)
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $dir/users.txt
admin_users = plaza
pool_mode = transaction
max_prepared_statements = 500
max_client_conn = 1000
default_pool_size = 40
server_login_retry = 0.5
log_connections = 0
log_disconnections = 0
client_tls_sslmode = require
client_tls_cert_file = $dir/tls/cert.pem
client_tls_key_file = $dir/tls/key.pem
server_tls_sslmode = verify-ca
server_tls_ca_file = $dir/tls/ca.pem
END
}
