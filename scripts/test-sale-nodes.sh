#!/usr/bin/env bash
# A rush meets sale nodes that answer nothing, and the rest of the site goes on. The nodes are frozen, which is the worst
# that a rush can do to them. CLUSTER_PLAZA names the binary, as for scripts/cluster.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/cluster-testing.sh
. scripts/cluster-testing.sh

site=127.0.0.1
# One curl makes at most 300 requests at once.
curls=5
each=250
admitted=$(sed -n 's/^ *limit_conn plaza_rush \([0-9]*\);/\1/p' docker/nginx/site.conf)
refused=$((curls * each - admitted))

before_stopping() { signal CONT {sales,commands}-{1,2}; }

# hangs TOKEN METHOD PATH [CURL_OPTION...]: whether curl gives up waiting for an answer.
hangs() {
  local status=0
  call $site "$@" --max-time 2 >/dev/null 2>&1 || status=$?
  [ $status = 28 ] || fail "$2 $3 did not go to the frozen nodes."
}

# answered STATUS TOKEN METHOD PATH [CURL_OPTION...]: prints how many seconds it took.
answered() {
  local answer
  answer=$(call $site "${@:2}" -o /dev/null -w '%{http_code} %{time_total}') || true
  expect "$3 $4" "$1" "${answer% *}"
  echo "${answer#* }"
}

# use_the_rest WHEN: 20 commands and 40 queries, which must all succeed.
use_the_rest() {
  local round
  for ((round = 0; round < 20; round++)); do
    answered 201 "$admin" POST /v1/places -d '{"name": "Tea House", "category": "cafe"}'
    answered 200 "$admin" GET "/v1/vouchers/$sale"
    answered 200 "$admin" GET /v1/me/orders
  done >"$home/seconds"
  say "$1, 60 other requests succeeded. Their median was $(sort -n "$home/seconds" | sed -n 30p) s."
}

count_in_rush() { cat "$home"/rush-* | grep -c "^$1" || true; }
rush_has() { [ "$(count_in_rush "$2")" -ge "$1" ]; }

admin=$(scripts/cluster plaza users create --role admin --json | jq -r .token)
buyer=$(scripts/cluster plaza users create --json | jq -r .token)
sale=$(open_sale $site "$admin")
other_sale=$(open_sale $site "$admin")
draw=$(open_sale $site "$admin" "\"draw\": {\"closes_at\": $(jq -n 'now + 86400 | todate')}")
await "the sale was shown" has_sold 0 $site "$admin" "$sale"
use_the_rest "Before the rush"

say "Purchases and entries need no other node with commands"
signal STOP commands-{1,2}
hangs "$admin" POST /v1/places -d '{"name": "Tea House", "category": "cafe"}'
expect "A purchase" 201 "$(status_of $site "$buyer" POST "/v1/vouchers/$other_sale/orders")"
expect "An entry" entered "$(call $site "$buyer" PUT "/v1/vouchers/$draw/entry" | jq -r .status)"
signal CONT commands-{1,2}

say "A rush of $((curls * each)) purchases on frozen sale nodes"
signal STOP sales-{1,2}
rush=()
for ((number = 0; number < curls; number++)); do
  # The statuses go to stderr, which curl does not buffer.
  call $site "$buyer" POST "/v1/vouchers/$sale/orders#[1-$each]" --parallel --parallel-immediate --parallel-max $each \
    --no-progress-meter --max-time 180 -w '%{stderr}%{http_code}\n' >/dev/null 2>"$home/rush-$number" &
  rush+=($!)
done
await "nginx had refused $refused purchases" rush_has $refused 503
expect "One more purchase" busy "$(call $site "$buyer" POST "/v1/vouchers/$sale/orders" | jq -r .code)"
for method in PUT DELETE; do
  expect "$method of an entry" 503 "$(status_of $site "$buyer" $method "/v1/vouchers/$draw/entry")"
done
use_the_rest "While $admitted purchases waited"
expect "Purchases that had an answer meanwhile" $refused "$(count_in_rush .)"

say "The sale nodes thaw"
signal CONT sales-{1,2}
wait "${rush[@]}"
expect "Purchases that succeeded" "$admitted" "$(count_in_rush 201)"
await "the sale had sold $admitted" has_sold "$admitted" $site "$admin" "$sale"

say "The second sale node takes over from the first"
end KILL sales-1
expect "A purchase" 201 "$(status_of $site "$buyer" POST "/v1/vouchers/$sale/orders")"
scripts/cluster plaza verify >&2
say "The rush stayed on the sale nodes."
