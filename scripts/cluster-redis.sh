#!/usr/bin/env bash
# Configures and runs Redis, under Sentinel or as a Redis Cluster, for scripts/cluster, which sources this.
# shellcheck disable=SC2154 # It sets $dir and $password.

redis() { perl -e 'alarm 10; exec @ARGV' redis-cli --tls --cacert "$dir/tls/ca.pem" -p "$(port "$1")" "${@:2}"; }
is_redis_cluster() { [ "$(cat "$dir/redis-mode" 2>/dev/null)" = cluster ]; }

redis_url() {
  if is_redis_cluster; then
    echo "rediss+cluster://:$password@$(addresses redis-{1..6})"
  else
    echo "rediss+sentinel://:$password@$(addresses sentinel-{1,2,3})/plaza"
  fi
}

# configure_redis_server NAME LINE...: Redis and Sentinel both write to this file when the primary changes.
configure_redis_server() {
  mkdir "$dir/$1"
  printf '%s\n' "bind 127.0.0.1" "port 0" "tls-port $(port "$1")" "tls-replication yes" "tls-auth-clients no" \
    "tls-cert-file \"$dir/tls/cert.pem\"" "tls-key-file \"$dir/tls/key.pem\"" "tls-ca-cert-file \"$dir/tls/ca.pem\"" \
    "dir \"$dir/$1\"" "requirepass $password" "${@:2}" >"$dir/$1/redis.conf"
}

configure_redis() {
  local number data=("masterauth $password" "appendonly yes" 'save ""' "maxmemory-policy noeviction" "repl-diskless-sync-delay 0")
  if is_redis_cluster; then
    # The servers have no password for each other's gossip, so they show a certificate.
    for number in {1..6}; do
      configure_redis_server "redis-$number" "${data[@]}" "cluster-enabled yes" "tls-cluster yes" \
        "cluster-port $(port "redis-bus-$number")" "cluster-node-timeout 2000"
    done
    return
  fi
  configure_redis_server redis-1 "${data[@]}"
  configure_redis_server redis-2 "${data[@]}" "replicaof 127.0.0.1 $(port redis-1)"
  for number in 1 2 3; do
    configure_redis_server sentinel-$number "sentinel monitor plaza 127.0.0.1 $(port redis-1) 2" "sentinel auth-pass plaza $password" \
      "sentinel down-after-milliseconds plaza 2000" "sentinel failover-timeout plaza 5000"
  done
}

start_redis_server() { launch "$1" redis-server "$dir/$1/redis.conf" "${@:2}"; }

start_redis() {
  local name
  if is_redis_cluster; then
    start_redis_cluster
    return
  fi
  for name in redis-{1,2}; do start_redis_server "$name"; done
  for name in sentinel-{1,2,3}; do start_redis_server "$name" --sentinel; done
  await "the sentinels knew each other" says OK redis sentinel-1 sentinel ckquorum plaza
}

# Three primaries with a third of the slots each, and a replica of each. `redis-cli --cluster create` is no use here,
# since it expects each server's gossip 10,000 ports above its own.
form_redis_cluster() {
  local number id
  for number in 1 2 3; do
    redis redis-$number cluster set-config-epoch $number
    redis redis-$number cluster addslotsrange $(((number - 1) * 16384 / 3)) $((number * 16384 / 3 - 1))
  done
  for number in {2..6}; do redis "redis-$number" cluster meet 127.0.0.1 "$(port redis-1)" "$(port redis-bus-1)"; done
  for number in 1 2 3; do
    id=$(redis redis-$number cluster myid)
    await "redis-$number had a replica" says OK redis "redis-$((number + 3))" cluster replicate "$id"
  done
  touch "$dir/redis-is-formed"
}

start_redis_cluster() {
  local name
  for name in redis-{1..6}; do start_redis_server "$name"; done
  for name in redis-{1..6}; do await "$name answered" says PONG redis "$name" ping; done
  [ -e "$dir/redis-is-formed" ] || form_redis_cluster >/dev/null
  for name in redis-{1..6}; do await "$name knew every slot" says cluster_state:ok redis "$name" cluster info; done
}

stop_redis() {
  end TERM sentinel-{1,2,3}
  end TERM redis-{1..6}
}

is_redis_primary() { says role:master redis "$1" info replication; }

# Kills redis-1 or its replica, whichever is the primary.
fail_redis() {
  local pair=(redis-1 redis-2) old new
  ! is_redis_cluster || pair=(redis-1 redis-4)
  if is_redis_primary redis-1; then old=${pair[0]} new=${pair[1]}; else old=${pair[1]} new=${pair[0]}; fi
  is_redis_cluster || await "the replica was known" says "$(port "$new")" redis sentinel-1 sentinel replicas plaza
  await "the replica was in step" says master_link_status:up redis "$new" info replication
  end KILL "$old"
  await "the replica was the primary" is_redis_primary "$new"
  is_redis_cluster || await "the sentinels named it" says "$(port "$new")" redis sentinel-1 sentinel get-master-addr-by-name plaza
  start_redis_server "$old"
  await "it followed the new primary" says master_link_status:up redis "$old" info replication
}
