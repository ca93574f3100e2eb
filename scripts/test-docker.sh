#!/usr/bin/env bash
# Checks docker/ without a Docker engine: the compose files, the alert rules, that Plaza starts with compose.yaml's
# settings, and that real nodes have every metric and label that the rules and the dashboard name. Build Plaza first.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/setup.sh
. scripts/setup.sh

fail() { say "$*" && exit 1; }

plaza=${CARGO_TARGET_DIR:-target}/debug/plaza
[ -x "$plaza" ] || fail "There is no $plaza. Run: cargo build"
[[ $plaza = /* ]] || plaza=$PWD/$plaza

require_servers
for tool in curl jq openssl; do has $tool || install_packages $tool; done
PATH=$PATH:$conda_prefix/bin
command -v psql >/dev/null || fail "This needs Postgres's psql on the PATH."
# Debian 12 has it in the server's package, and conda-forge's build lacks it.
has promtool || with_apt promtool || with_apt prometheus || with_brew prometheus || fail "This needs promtool."
compose=(docker compose)
if ! "${compose[@]}" version >/dev/null 2>&1; then
  conda_prefix=$(dirname "$conda_prefix")/docker
  compose=("$conda_prefix/bin/docker-compose")
  [ -x "${compose[0]}" ] || with_micromamba docker-compose || fail "This needs Docker Compose, or micromamba."
fi

home=$(mktemp -d)
nodes=()
clean_up() {
  local status=$? index
  [ $status = 0 ] || tail -n 15 "$home"/*.log >&2 2>/dev/null || true
  # The first node owns the servers, so it goes last.
  for ((index = ${#nodes[@]} - 1; index >= 0; index--)); do
    kill "${nodes[index]}" 2>/dev/null || true
    wait "${nodes[index]}" || true
  done
  rm -rf "$(jq -r '.system_folder // empty' "$home/demo/stack.json" 2>/dev/null)" "$home"
}
trap clean_up EXIT
# As root, the servers run as another user, who must be able to enter it.
chmod 711 "$home"

# A copy, so that no one's own .env, plaza.toml or variables take part.
cp -R docker "$home"
cd "$home"
for name in "${!PLAZA_@}"; do [ "$name" = PLAZA_SERVERS_PATH ] || unset "$name"; done
unset {POSTGRES,REDIS,NATS,GRAFANA}_PASSWORD
export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1

# refuses TEXT COMMAND...: the command fails, and for the reason that has this text.
refuses() {
  local said
  if said=$("${@:2}" 2>&1); then fail "This should have failed: ${*:2}"; fi
  [[ $said = *"$1"* ]] || fail "This should have failed with \"$1\", but said: $said"
}

# eventually COMMAND...: repeats it until it succeeds. The limit is for a machine that is very busy.
eventually() {
  local deadline=$((SECONDS + 180))
  until "$@" >attempt 2>&1; do
    [ $SECONDS -lt $deadline ] || fail "Waited in vain for $*: $(cat attempt)"
    for node in "${nodes[@]}"; do kill -0 "$node" 2>/dev/null || fail "A node has ended."; done
    sleep 0.3
  done
}

# start NAME COMMAND...: a node with a folder, a port and a log of its own.
start() {
  "${@:2}" --dir "$home/$1" --listen 127.0.0.1:0 >"$1.out" 2>"$1.log" &
  nodes+=($!)
}
address() { jq -nrRe '[inputs | fromjson? | select(.message == "listening")][0].address' "$1.log"; }
call() { curl -sS --max-time 30 "$@"; }

start demo "$plaza" up --demo --json

say "The compose files"
configure() { "${compose[@]}" --file "docker/$1.yaml" --profile monitoring config --format json; }
cp docker/.env.example docker/.env
for file in compose compose.cluster; do refuses "add it to .env" configure $file; done
printf '%s_PASSWORD=secret\n' POSTGRES REDIS NATS GRAFANA >>docker/.env
for file in compose compose.cluster; do refuses PLAZA_METRICS_TOKEN configure $file; done
echo PLAZA_METRICS_TOKEN=scraper >>docker/.env
for file in compose compose.cluster; do
  configure $file >$file.json
  jq -e '[.services[].ports[]?.host_ip] | unique == ["127.0.0.1"]' $file.json >/dev/null ||
    fail "$file.yaml publishes a port beyond loopback."
  jq -r '.services[].volumes[]? | select(.type == "bind").source' $file.json | while read -r path; do
    [ -e "$path" ] || fail "$file.yaml mounts $path, which does not exist."
  done
  jq -e '[.services[] | select(.environment.PLAZA_DATABASE_URL)
    | any(.volumes[]?; .type == "volume" and .target == "/var/lib/plaza")] | all' $file.json >/dev/null ||
    fail "$file.yaml runs Plaza without a volume for its folder."
  jq -e '.secrets[.services.prometheus.secrets[0].source].environment == "PLAZA_METRICS_TOKEN"' $file.json >/dev/null ||
    fail "$file.yaml does not give Prometheus the token."
done

# nginx and Prometheus name the cluster's nodes in files of their own.
nodes_in() { grep -oE '[a-z]+-[0-9]+:8080' "$1" | cut -d: -f1 | sort; }
serving() { jq -r '.services | to_entries[] | select(.value.command[0]? == "serve").key' compose.cluster.json | sort; }
[ "$(nodes_in docker/prometheus/cluster.yml)" = "$(serving)" ] || fail "cluster.yml does not scrape exactly the cluster's nodes."
[ "$(nodes_in docker/cluster/nginx.conf)" = "$(serving | grep -v ^workers)" ] ||
  fail "nginx.conf does not name exactly the cluster's nodes that take requests."

say "The alert rules"
rules=docker/prometheus/alerts.yml dashboard=docker/grafana/plaza.json
# promtool wants the token's file to exist, so a local one takes the place of the container's.
secret=/run/secrets/$(jq -r '.services.prometheus.secrets[0].source' compose.json)
echo scraper >metrics_token
for file in docker/prometheus/{prometheus,cluster}.yml; do
  grep -q "credentials_file: $secret$" "$file" || fail "$file does not read the token from $secret."
  sed -i.original "s|$secret|$home/metrics_token|" "$file"
done
promtool check config docker/prometheus/{prometheus,cluster}.yml
promtool test rules docker/prometheus/alerts.test.yml
sed -n 's/^ *- alert: //p' $rules | while read -r alert; do
  grep -q -- "- alertname: $alert$" docker/prometheus/alerts.test.yml || fail "No test has $alert fire."
done

say "The dashboard's queries"
# As rules, which promtool can parse. JSON is YAML.
jq '[.. | .expr? // empty | gsub("\\$__rate_interval"; "1m")] | to_entries
  | {groups: [{name: "dashboard", rules: map({record: "query\(.key)", expr: .value})}]}' $dashboard >panels.yml
promtool check rules panels.yml

say "Nodes with the compose file's settings"
eventually jq -se '.[0].url' demo.out
site=$(jq -r .url demo.out)
# The image's variables, then the service's, in whose URLs the demo's servers stand in for the containers.
read -ra settings < <(sed -n 's/^ENV //p' docker/Dockerfile)
while read -r setting; do settings+=("$setting"); done < <(
  jq -r --slurpfile stack demo/stack.json '.services.plaza.environment | to_entries[] | "\(.key)=\(.value)"
    | sub("secret@(?<host>postgres|redis|nats):[0-9]+"; $stack[0][.host] | "\(.password)@127.0.0.1:\(.port)")' compose.json
)
as_composed=(env "${settings[@]}" "PLAZA_DIR=$home/trial")
# The tests' nodes listen on loopback. A public address meets the same guard as a container's 0.0.0.0.
public=PLAZA_PUBLIC_URL=https://city.example
command_of() { jq -r ".services.$1.command[0]" compose.json; }

"${as_composed[@]}" "$plaza" "$(command_of migrate)"
start trial "${as_composed[@]}" $public "$plaza" "$(command_of plaza)"
# A site that has gone public, with the demo node in the place of its provider and its sender.
start live "${as_composed[@]}" $public PLAZA_ALLOW_INSECURE=false PLAZA_WEBHOOK_NETWORKS=127.0.0.1 \
  PLAZA_PAYMENTS=stripe "PLAZA_STRIPE_URL=$site" PLAZA_STRIPE_KEY=sk_test_1 PLAZA_STRIPE_WEBHOOK_SECRETS=whsec_1 \
  PLAZA_SMS=http "PLAZA_SMS_URL=$site/healthz?to={phone}&code={code}" "$plaza" serve --role commands

# is_healthy NAME: by the image's own health check.
is_healthy() {
  local at
  at=$(address "$1") && PLAZA_LISTEN=$at bash -c "$(sed -n 's/^  *CMD //p' docker/Dockerfile | jq -r '.[2]')"
}
eventually is_healthy trial
eventually is_healthy live
live=http://$(address live)

say "The metrics"
refuses 401 call --fail "$live/metrics"
# Some counters appear only with the first event that they count.
admin="Authorization: Bearer $("$plaza" users create --role admin --dir demo --json | jq -r .token)"
post() { call --fail-with-body -X POST -H "$admin" "$@"; }
ask_the_guide() {
  local chat
  chat=$(post "$site/v1/chats" | jq -re .id) && post "$site/v1/chats/$chat/messages" -d '{"text": "How do refunds work?"}'
}
click_a_link() {
  local link
  link=$(post "$site/v1/links" -d '{"url": "https://city.example/spring"}' | jq -re .short_url) && call --fail "$link"
}
report_unknown_payment() {
  local now signature body
  body=$(psql -XAt -c "SELECT id FROM site" "$("${as_composed[@]}" printenv PLAZA_DATABASE_URL)" | jq -cR '
    {id: "evt_1", type: "checkout.session.completed", livemode: false, data: {object: {id: "cs_1", payment_status: "paid",
      amount_total: 100, currency: "gbp", metadata: {plaza_site: ., plaza_payment: .}}}}') || return
  now=$(date +%s)
  signature=$(printf %s "$now.$body" | openssl dgst -sha256 -hmac whsec_1)
  post "$live/v1/payments/stripe/webhook" -H "Stripe-Signature: t=$now,v1=${signature##* }" -d "$body"
}
eventually post "$live/v1/admin/webhooks" -d "{\"url\": \"$site/healthz\", \"event_types\": [\"place.*\"]}"
eventually post "$site/v1/places" -d '{"name": "Corner Café", "category": "cafe"}'
eventually post "$live/v1/auth/codes" -d '{"phone": "+8613800138000"}'
eventually call "$site/v1/me"
eventually ask_the_guide
eventually click_a_link
eventually report_unknown_payment

# queries RULES DASHBOARD: one to a line, followed by the labels of its legend.
queries() {
  awk '/^ *expr:/ { depth = match($0, /[^ ]/); sub(/^ *expr: *(>-)?/, ""); query = $0; next }
    depth && match($0, /[^ ]/) > depth { query = query $0; next }
    depth { print query; depth = 0 }
    END { if (depth) print query }' "$1"
  jq -r '.. | objects | select(.expr) | "\(.expr) by (\([.legendFormat // "" | scan("{{(\\w+)}}")[]] | join(",")))"' "$2"
}

# all_exist RULES DASHBOARD: names each metric that was not scraped, and each label that no metric of its query has.
all_exist() {
  queries "$@" | jq -nrR --rawfile scraped scraped '
    def words: scan("\\b[A-Za-z_][\\w:]*");
    def grouping: "\\b(?:by|without|on|ignoring) *\\([^)]*\\)";
    (reduce ($scraped | split("\n")[] | select(. != "") | [words]) as $series ({up: []};
      .[$series[0]] = (.[$series[0]] + $series[1:] | unique))) as $known
    | [inputs | gsub("\"[^\"]*\""; "")
      | ([gsub("\\{[^}]*}|\\[[^]]*]|" + grouping; " ") | gsub("\\w+ *\\("; " ") | words]
        - ["and", "or", "unless", "offset", "bool"]) as $metrics
      | if $metrics == [] then "a metric in \(.)" else empty end,
        ($metrics[] | select($known[.] | not) | "the metric \(.)"),
        (([scan("\\{[^}]*}|" + grouping) | sub("^\\w+"; "") | words] - ["job", "instance"] - [$known[$metrics[]][]?])[]
          | "the label \(.) of \($metrics[0])")]
    | unique | if . == [] then empty else "Missing: \(join("; "))\n" | halt_error(1) end'
}
scrape_and_compare() {
  call --fail-early --fail -H "Authorization: Bearer $(cat metrics_token)" \
    "$site/metrics" "$live/metrics" "http://$(address trial)/metrics" |
    sed -E '/^#/d; s/"[^"]*"//g; s/ [^ ]*$//' | sort -u >scraped && all_exist $rules $dashboard
}
eventually scrape_and_compare

say "The same check, on mistakes"
sed 's/plaza_dead_letters/plaza_dead_leters/; s/ unless plaza_drift/ unless drift/; s/{result=/{outcome=/' $rules >wrong.yml
sed 's/plaza_engine_queue_depth/plaza_engine_queue/; s/by (layer)/by (tier)/; s/{{code}}/{{reason}}/' $dashboard >wrong.json
refuses "Missing: the label outcome of plaza_sms_total; the label reactor of plaza_dead_leters; \
the label reason of plaza_refusals_total; the label tier of plaza_cache_reads_total; \
the metric drift_total; the metric plaza_dead_leters; the metric plaza_engine_queue" all_exist wrong.yml wrong.json
say "docker/ is in order."
