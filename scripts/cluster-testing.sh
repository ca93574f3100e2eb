#!/usr/bin/env bash
# For the tests that run on a cluster of their own, which source this. It starts the cluster, and removes it at the end.
# shellcheck source=scripts/setup.sh
. scripts/setup.sh

fail() { say "$*" && exit 1; }

for name in "${!PLAZA_@}"; do [ "$name" = PLAZA_SERVERS_PATH ] || unset "$name"; done
home=$(mktemp -d)
# As root, the servers run as another user, who must be able to enter it.
chmod 711 "$home"
export CLUSTER_DIR=$home/cluster CLUSTER_PORT=${CLUSTER_PORT:-8300} PLAZA_RATE_LIMIT_SCALE=1000 PLAZA_LOG=warn
# shellcheck disable=SC2034 # The tests use it.
dir=$CLUSTER_DIR
# shellcheck source=scripts/cluster-processes.sh
. scripts/cluster-processes.sh

# A test that starts more than the cluster ends it in a function of this name.
before_stopping() { :; }

clean_up() {
  local status=$?
  before_stopping
  scripts/cluster stop
  if [ $status = 0 ]; then rm -rf "$home"; else say "The logs are in $CLUSTER_DIR/logs."; fi
}
trap clean_up EXIT

# expect WHAT EXPECTED ACTUAL
expect() { [ "$2" = "$3" ] || fail "$1: expected \"$2\", but got \"$3\"."; }

# call HOST TOKEN METHOD PATH [CURL_OPTION...]
call() {
  curl -sS --noproxy '*' --max-time 30 -H "Host: $1:$CLUSTER_PORT" -H "Authorization: Bearer $2" -X "$3" \
    "http://127.0.0.1:$CLUSTER_PORT$4" "${@:5}"
}

# Takes the arguments of call, and prints only the answer's status. That is 000 if there was no answer.
status_of() { call "$@" -o /dev/null -w '%{http_code}\n' 2>/dev/null || true; }

# open_sale HOST ADMIN_TOKEN [MORE_FIELDS]: prints the id of a new voucher with 10,000 units, all of which one buyer
# may have.
open_sale() {
  local place
  place=$(call "$1" "$2" POST /v1/places --fail -d '{"name": "Corner Café", "category": "cafe"}' | jq -re .id) || return
  call "$1" "$2" POST /v1/vouchers --fail -d '{"place_id": "'"$place"'", "title": "Two teas", "price": 300, "currency": "GBP",
    "stock": 10000, "per_user_limit": 10000, "pay_within_secs": 3600'"${3:+, $3}}" | jq -re .id
}

# units_sold HOST TOKEN SALE
units_sold() { call "$1" "$2" GET "/v1/vouchers/$3" --fail | jq -e '10000 - .remaining'; }

# has_sold UNITS HOST TOKEN SALE
has_sold() { [ "$(units_sold "${@:2}")" = "$1" ]; }

scripts/cluster start >/dev/null
