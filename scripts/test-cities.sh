#!/usr/bin/env bash
# Two cities sell at once on one cluster, and each loses its database while the other goes on. Hangzhou's database is
# on the cluster's Postgres, and Leeds has a server of its own. CLUSTER_PLAZA names the binary, as for scripts/cluster.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/cluster-testing.sh
. scripts/cluster-testing.sh

hangzhou=hangzhou.plaza.localhost
leeds=leeds.plaza.localhost
leeds_port=$((CLUSTER_PORT + 99))
leeds_password=$(openssl rand -hex 16)
leeds_url="postgres://leeds:$leeds_password@127.0.0.1:$leeds_port/postgres?sslmode=verify-full"

start_leeds_postgres() {
  launch_as_owner leeds-postgres postgres -D "$dir/leeds-postgres" -p $leeds_port -h 127.0.0.1 -k '' \
    -c ssl=on -c "ssl_cert_file=$dir/tls/cert.pem" -c "ssl_key_file=$dir/tls/key.pem"
  await "the Postgres of Leeds answered" pg_isready -h 127.0.0.1 -p $leeds_port
}

before_stopping() {
  touch "$home/enough"
  end INT leeds-postgres
}

# refuses TEXT ARGUMENT...: scripts/cluster fails, and for the reason that has this text.
refuses() {
  local said
  if said=$(scripts/cluster "${@:2}" 2>&1); then fail "This should have failed: ${*:2}"; fi
  [[ $said = *"$1"* ]] || fail "This should have failed with \"$1\", but said: $said"
}

# keep_buying HOST TOKEN SALE: writes each answer's status and seconds to $home/HOST. Like any client, it repeats a
# purchase that failed with the same key.
keep_buying() {
  local try answer bought=0
  for ((try = 0; try < 3000; try++)); do
    [ ! -e "$home/enough" ] || break
    answer=$(call "$1" "$2" POST "/v1/vouchers/$3/orders" -H "Idempotency-Key: purchase-$bought" \
      -o /dev/null -w '%{http_code} %{time_total}' 2>/dev/null) || true
    echo "$answer" >>"$home/$1"
    [[ $answer != 201* ]] || bought=$((bought + 1))
    sleep 0.2
  done
}

# Each takes a host, and how many of its first answers to leave out.
since() { tail -n "+$((${2:-0} + 1))" "$home/$1"; }
answers() { since "$@" | grep -c . || true; }
sales() { since "$@" | grep -c ^201 || true; }
failures() { since "$@" | grep -vc ^201 || true; }
at_least() { [ "$("${@:2}")" -ge "$1" ]; }

# await_sales HOST COUNT: waits for that many more.
await_sales() { await "$1 had sold $2 more" at_least "$2" sales "$1" "$(answers "$1")"; }

# require_untouched HOST ANSWERS_TO_LEAVE_OUT
require_untouched() {
  expect "Purchases that failed at $1" 0 "$(failures "$@")"
  say "$1 sold $(sales "$@") meanwhile and failed none. The slowest took $(since "$@" | sort -k2 -n | tail -n 1 | cut -d' ' -f2) s."
}

say "Adding two cities"
(cd "$dir" && "${as_owner[@]}" tee leeds-password <<<"$leeds_password" &&
  "${as_owner[@]}" initdb -D leeds-postgres -U leeds --pwfile=leeds-password --auth=scram-sha-256 -E UTF8 --no-locale) >/dev/null
start_leeds_postgres
expect "The address" "http://$hangzhou:$CLUSTER_PORT" "$(scripts/cluster add-city hangzhou)"
refuses "cannot be reached" add-city leeds "${leeds_url/$leeds_password/wrong}"
refuses "holds another site" add-city leeds "$(scripts/cluster urls | sed -n 1p)"
scripts/cluster add-city leeds "$leeds_url" >/dev/null
refuses "already a city" add-city leeds
refuses "holds another site" add-city york "$leeds_url"
refuses "lower-case letters" add-city ../York
refuses "must be a URL" add-city york york.db
refuses "no city named" city york status

say "Each host name leads to its own site"
hangzhou_token=$(scripts/cluster city hangzhou users create --role admin --json | jq -r .token)
leeds_token=$(scripts/cluster city leeds users create --role admin --json | jq -r .token)
hangzhou_sale=$(open_sale $hangzhou "$hangzhou_token")
leeds_sale=$(open_sale $leeds "$leeds_token")
await "Hangzhou showed its sale" has_sold 0 $hangzhou "$hangzhou_token" "$hangzhou_sale"
await "Leeds showed its sale" has_sold 0 $leeds "$leeds_token" "$leeds_sale"
expect "Hangzhou's sale in Leeds" 404 "$(status_of $leeds "$leeds_token" GET "/v1/vouchers/$hangzhou_sale")"
expect "A token of Leeds in Hangzhou" 401 "$(status_of $hangzhou "$leeds_token" GET /v1/me)"
expect "A token of Leeds at the first site" 401 "$(status_of 127.0.0.1 "$leeds_token" GET /v1/me)"
expect "A city that was not added" 404 "$(status_of york.plaza.localhost none GET /healthz)"
curl -fsS --noproxy '*' --max-time 30 --cacert "$dir/tls/ca.pem" --resolve "$leeds:$((CLUSTER_PORT + 1)):127.0.0.1" \
  -o /dev/null "https://$leeds:$((CLUSTER_PORT + 1))/v1/vouchers/$leeds_sale"

say "Both sell at once"
touch "$home/$hangzhou" "$home/$leeds"
keep_buying $hangzhou "$hangzhou_token" "$hangzhou_sale" &
buyers=($!)
keep_buying $leeds "$leeds_token" "$leeds_sale" &
buyers+=($!)
await_sales $hangzhou 20
await_sales $leeds 20
require_untouched $leeds 0

say "Leeds loses its database"
end KILL leeds-postgres
await "Leeds refused purchases" at_least 5 grep -c ^503 "$home/$leeds"
before=$(answers $leeds)
await_sales $hangzhou 50
expect "Sales in Leeds without its database" 0 "$(sales $leeds "$before")"
await "Hangzhou showed its new orders" at_least "$(sales $hangzhou)" units_sold $hangzhou "$hangzhou_token" "$hangzhou_sale"
start_leeds_postgres
await_sales $leeds 20
require_untouched $hangzhou 0

say "Hangzhou loses its primary"
before=$(answers $leeds)
scripts/cluster fail postgres
await_sales $hangzhou 20
at_least 1 failures $hangzhou || fail "Hangzhou did not notice that its primary was killed."
require_untouched $leeds "$before"

say "Each city has exactly the orders that it answered"
touch "$home/enough"
wait "${buyers[@]}"
await "Hangzhou had sold $(sales $hangzhou)" has_sold "$(sales $hangzhou)" $hangzhou "$hangzhou_token" "$hangzhou_sale"
await "Leeds had sold $(sales $leeds)" has_sold "$(sales $leeds)" $leeds "$leeds_token" "$leeds_sale"
for city in hangzhou leeds; do scripts/cluster city $city verify >&2; done
say "The cities are independent. Hangzhou sold $(sales $hangzhou), and Leeds $(sales $leeds)."
