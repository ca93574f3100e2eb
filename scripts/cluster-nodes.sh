#!/usr/bin/env bash
# Starts Plaza's nodes for scripts/cluster, which sources this.
# shellcheck disable=SC2154 # It sets $dir, $plaza and $public_url.

is_ready_or_gone() { has_ended "$1" || curl -fsS --max-time 2 "http://$2/readyz"; }

# start_node NAME ADDRESS DATABASE_URL OPTION...: a node ends if a busy Postgres does not answer it in time at its
# start, so this starts it again, as a service manager would.
start_node() {
  for _ in 1 2 3; do
    PLAZA_DATABASE_URL=$3 PLAZA_PUBLIC_URL=$public_url PLAZA_PAYMENTS=${PLAZA_PAYMENTS:-sandbox} PLAZA_SMS=${PLAZA_SMS:-log} \
      launch "$1" "$plaza" serve --listen "$2" "${@:4}" --stream-replicas 3 \
      --trusted-proxies 127.0.0.1 --query-timeout-ms 10000 --statement-timeout-ms 10000
    await "$1 was ready" is_ready_or_gone "$1" "$2"
    ! is_running "$1" || return 0
  done
  fail "$1 ends when it starts. See $dir/logs/$1.log."
}

# start_nodes NAME...: those of the first site, one at a time.
start_nodes() {
  local name role pool
  for name in "$@"; do
    case $name in
      sales-*) role=commands pool=plaza_sales ;;
      *) role=${name%-*} pool=plaza ;;
    esac
    start_node "$name" "$(addresses "$name")" "$(pool_url $pool)" --role "$role" --dir "$dir/$name"
  done
}
