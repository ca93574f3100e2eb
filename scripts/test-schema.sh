#!/usr/bin/env bash
# Has Schemathesis call a demo site of its own with what it makes of the OpenAPI document, as an admin and as a visitor.
# It fails on a 5xx, a panic, or an answer that the document does not allow. Build Plaza first. Arguments go to `st run`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/setup.sh
. scripts/setup.sh

fail() { say "$*" && exit 1; }

built=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)
plaza=$built/debug/plaza st=$built/schemathesis/bin/st
[ -x "$plaza" ] || fail "There is no $plaza. Run: cargo build"
require_servers
for tool in curl jq; do has $tool || install_packages $tool; done
[ -x "$st" ] || { scripts/python -m venv "$built/schemathesis" && "${st%st}pip" install --quiet schemathesis==4.32.5; }

export SCHEMATHESIS_HOOKS=$PWD/scripts/schema_hooks.py
home=$(mktemp -d)
# As root, the servers run as another user, who must be able to enter it.
chmod 711 "$home"
cd "$home"
for name in "${!PLAZA_@}"; do [ "$name" = PLAZA_SERVERS_PATH ] || unset "$name"; done
export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
"$plaza" up --demo --json --listen 127.0.0.1:0 --rate-limit-scale 1000 --log warn >up.json 2>node.log &
node=$!
trap 'kill $node; wait $node || true; rm -rf "$home"' EXIT
for _ in $(seq 120); do [ ! -s up.json ] && kill -0 $node && sleep 1; done
url=$(jq -re .url up.json) || fail "$(cat node.log)"

# Left out: what would end the caller's session, streams that never end, and what would make Plaza call a made-up address.
without='^(DELETE /v1/(me|auth/sessions/current|admin/users/.id.)|PUT .*/suspension|GET .*/stream|(POST|PATCH) /v1/admin/webhooks(/.id.)?)$'
status=0
for who in visitor admin; do
  "$plaza" events export events.jsonl >/dev/null
  token=$(jq -c ".$who" up.json | curl -fsS "$url/v1/auth/sessions" -d @- | jq -r .token)
  "$st" run "$url/openapi.json" --header "Authorization: Bearer $token" --exclude-name-regex "$without" --max-redirects 0 \
    --checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance \
    --seed 1 --max-examples 30 --suppress-health-check all --warnings off "$@" || status=1
done
reached=$(curl -fsS "$url/metrics" | grep -E '^plaza_http_request_seconds_count.*status="([23]..|409)"' | sed 's/,status.*//' | sort -u | wc -l)
say "$reached operations were carried out or refused by a rule at least once."
! grep -i -m 20 -E 'panic|"ERROR"' node.log || status=1
"$plaza" verify || status=1
exit $status
