#!/usr/bin/env bash
# Runs Postgres for scripts/cluster, which sources this. Plaza connects to PgBouncer, PgBouncer to HAProxy, and HAProxy
# to the server whose Patroni holds the leader's lease in etcd.
# shellcheck disable=SC2154 # It sets $dir and $password.

# sql SERVER STATEMENT [DATABASE]
sql() { PGCONNECT_TIMEOUT=5 psql -XAtq -v ON_ERROR_STOP=1 -p "$(port "$1")" -d "${3:-postgres}" -c "$2"; }

etcd_control() {
  ETCDCTL_API=3 etcdctl --cacert "$dir/tls/ca.pem" --endpoints "https://$(addresses etcd-1)" "$@"
}

# Prints the number of the primary.
postgres_primary() {
  local number
  number=$(sql haproxy "SELECT inet_server_port() - $(port postgres-1) + 1 WHERE NOT pg_is_in_recovery()") &&
    [ -n "$number" ] && echo "$number"
}

# Patroni promotes only the standby that it has recorded as synchronous, so this asks Patroni too.
can_fail_over() {
  says async,sync sql haproxy "SELECT string_agg(sync_state, ',' ORDER BY sync_state) FROM pg_stat_replication
    WHERE state = 'streaming' AND application_name LIKE 'postgres-%'" &&
    says '"sync_standby"' curl -fsS --max-time 2 --cacert "$dir/tls/ca.pem" --cert "$dir/tls/both.pem" \
      "https://$(addresses patroni-1)/cluster"
}

# remember_postgres NUMBER: Patroni starts Postgres apart from itself, so only Postgres's own file has the process id.
remember_postgres() {
  local pid
  pid=$(head -n 1 "$dir/postgres-$1/postmaster.pid" 2>/dev/null) || return 0
  ! says "$dir/postgres-$1" ps -ww -o args= -p "$pid" || remember "postgres-$1" "$pid"
}

start_patroni() { launch_as_owner "patroni-$1" patroni "$dir/patroni-$1.yml"; }

start_etcd() {
  local number
  for number in 1 2 3; do launch_as_owner etcd-$number etcd --config-file "$dir/etcd-$number.yml"; done
  [ ! -e "$dir/etcd-has-password" ] || return 0
  await "etcd had a leader" etcd_control endpoint health
  {
    etcd_control user add root --interactive=false <<<"$password"
    etcd_control role add root
    etcd_control user grant-role root root
    etcd_control auth enable
  } >/dev/null
  touch "$dir/etcd-has-password"
}

start_postgres() {
  local number
  start_etcd
  for number in 1 2 3; do start_patroni $number; done
  launch_as_owner haproxy haproxy -db -f "$dir/haproxy.cfg"
  launch_as_owner pgbouncer pgbouncer "$dir/pgbouncer.ini"
  await "Postgres had a primary and two standbys" can_fail_over
  create_database plaza
}

create_database() {
  says 1 sql haproxy "SELECT 1 FROM pg_database WHERE datname = '$1'" || sql haproxy "CREATE DATABASE \"$1\""
  await "PgBouncer reached Postgres" sql pgbouncer SELECT "$1"
}

stop_postgres() {
  local number standbys=()
  end INT pgbouncer
  end TERM haproxy
  # The standbys go first, or one of them would take over.
  for number in 1 2 3; do [ ! -e "$dir/postgres-$number/standby.signal" ] || standbys+=("patroni-$number"); done
  end TERM ${standbys[@]+"${standbys[@]}"}
  end TERM patroni-{1,2,3}
  # A Patroni that was killed has left its Postgres running.
  for number in 1 2 3; do remember_postgres $number; done
  end INT postgres-{1,2,3}
  # One at a time, since a leader that stops waits to hand over to a member that is still there.
  for number in 1 2 3; do end TERM etcd-$number; done
}

has_other_primary() { local now && now=$(postgres_primary) && [ "$now" != "$1" ]; }

# Kills the primary and its Patroni, as when their machine dies. The machine returns once another has taken over.
fail_postgres() {
  local old killed_at
  await "Postgres had a primary and two standbys" can_fail_over
  old=$(postgres_primary)
  remember_postgres "$old"
  killed_at=$SECONDS
  end KILL "patroni-$old" "postgres-$old"
  await "Patroni had promoted a standby" has_other_primary "$old"
  say "postgres-$(postgres_primary) took over from postgres-$old after about $((SECONDS - killed_at)) s."
  start_patroni "$old"
  await "postgres-$old was a standby" can_fail_over
}
