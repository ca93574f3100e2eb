#!/usr/bin/env bash
# Further cities for scripts/cluster, which sources this. A city is a site with its own database, nodes and host name.
# It shares nginx, Redis and NATS with the first site. All that it has is in $dir/cities/NAME.
# shellcheck disable=SC2154 # It sets $dir and $password.

max_cities=20

cities() {
  local file
  for file in "$dir"/cities/*/number; do [ ! -e "$file" ] || basename "${file%/number}"; done
}

require_city() { [ -e "$dir/cities/$1/number" ] || fail "There is no city named $1. Run: scripts/cluster add-city $1"; }

# city_address CITY NODE: the ports of cities follow the cluster's own, two for each.
city_address() { echo "127.0.0.1:$(($(port cities) + 2 * $(cat "$dir/cities/$1/number") + $2 - 1))"; }

# load_city_settings CITY: replaces those of the first site, so call it in a subshell.
# shellcheck disable=SC2034 # start_node reads $public_url.
load_city_settings() {
  local home=$dir/cities/$1
  export PLAZA_NAMESPACE=$1 PLAZA_PICTURES=$home/pictures
  public_url=http://$1.$cities_domain:$(port nginx)
  # These would lead to another site's data.
  unset PLAZA_REPLICA_URL PLAZA_SHORT_DOMAIN
  if [ -e "$home/database-url" ]; then
    PLAZA_DATABASE_URL=$(cat "$home/database-url")
    node_database_url=$PLAZA_DATABASE_URL
    # The cluster's password must not be sent to another server.
    unset PGHOST PGUSER PGPASSWORD PGSSLMODE PGSSLROOTCERT
  else
    PLAZA_DATABASE_URL=$(pool_url "city_$1_session")
    node_database_url=$(pool_url "city_$1")
  fi
}

# start_city_nodes CITY NUMBER...
start_city_nodes() (
  load_city_settings "$1"
  for number in "${@:2}"; do
    start_node "city-$1-$number" "$(city_address "$1" "$number")" "$node_database_url" --dir "$dir/cities/$1/node-$number"
  done
)

# in_city CITY COMMAND...: runs one of Plaza's commands.
in_city() (
  load_city_settings "$1"
  PLAZA_DIR=${PLAZA_DIR:-$dir/cities/$1/node-1} exec "$plaza" "${@:2}"
)

# A city whose database is away does not keep the other cities from starting.
start_cities() {
  local city failed=""
  for city in $(cities); do
    { in_city "$city" migrate >&2 && start_city_nodes "$city" 1 2; } || failed+=" $city"
  done
  [ -z "$failed" ] || fail "The cluster is up, but these cities did not start:$failed"
}

restart_cities() {
  local city number
  for city in $(cities); do
    for number in 1 2; do
      end TERM "city-$city-$number"
      start_city_nodes "$city" $number
    done
  done
}

stop_cities() {
  local city
  for city in $(cities); do end TERM "city-$city-"{1,2}; done
}

# site_in_city CITY: prints the id of the site in its database, or nothing if the database has none yet.
site_in_city() (
  load_city_settings "$1"
  settings=(PGCONNECT_TIMEOUT=10)
  [[ $PLAZA_DATABASE_URL != *sslmode=verify* ]] || settings+=("PGSSLROOTCERT=$SSL_CERT_FILE")
  ask() { env "${settings[@]}" psql -XAtw -d "$PLAZA_DATABASE_URL" -c "$1"; }
  table=$(ask "SELECT to_regclass('site')") || exit
  [ -z "$table" ] || ask "SELECT id FROM site"
)

# Two namespaces on one log would each get only a part of its events.
require_unused_database() {
  local site used
  site=$(site_in_city "$1") || fail "The database of $1 cannot be reached."
  [ -n "$site" ] || return 0
  used=$(sql haproxy "SELECT id FROM site" plaza && { cat "$dir"/cities/*/site 2>/dev/null || true; }) || exit
  [[ $used != *"$site"* ]] || fail "That database holds another site of this cluster, or a copy of one."
}

create_city_database() {
  grep -q "^city_$1 " "$dir/databases.ini" || pools_of "city_$1" >>"$dir/databases.ini"
  sql pgbouncer RELOAD pgbouncer
  create_database "city_$1"
}

# Both nodes have every role, so one upstream takes all requests.
configure_city_nginx() {
  {
    echo "upstream city-$1 { server $(city_address "$1" 1) max_fails=0; server $(city_address "$1" 2) max_fails=0; keepalive 64; }"
    nginx_server "$1.$cities_domain" | sed "s/[$]plaza_role/city-$1/"
  } >"$dir/cities/$1/nginx.conf"
}

is_city_name() (LC_ALL=C && [[ $1 =~ ^[a-z][a-z0-9]{0,31}$ ]])

first_free_city_number() {
  local number
  for ((number = 0; number < max_cities; number++)); do
    grep -qsx $number "$dir"/cities/*/number || { echo $number && return; }
  done
  fail "The cluster has ports for $max_cities cities."
}

# add_city NAME [DATABASE_URL]: a city counts as added once it has its number. Until then this may be run again.
add_city() {
  local home=$dir/cities/$1 number host
  is_city_name "$1" || fail "A city's name has up to 32 lower-case letters and digits, and begins with a letter."
  [ ! -e "$home/number" ] || fail "There is already a city named $1."
  [ "$1" != "${PLAZA_NAMESPACE:-}" ] || fail "The first site has the namespace $1."
  [ $# = 1 ] || [[ $2 =~ ^postgres(ql)?:// ]] || fail "The database must be a URL like postgres://USER:PASSWORD@HOST/NAME."
  number=$(first_free_city_number)
  (umask 077 && mkdir -p "$home" && rm -f "$home"/{database-url,site})
  if [ $# = 1 ]; then create_city_database "$1"; else printf '%s\n' "$2" >"$home/database-url"; fi
  require_unused_database "$1"
  in_city "$1" migrate >&2
  site_in_city "$1" >"$home/site"
  echo "$number" >"$home/number"
  configure_city_nginx "$1"
  signal HUP nginx
  start_city_nodes "$1" 1 2
  host=$1.$cities_domain:$(port nginx)
  await "nginx knew $host" curl -fsS --max-time 2 -H "Host: $host" "http://$(addresses nginx)/readyz"
  echo "http://$host"
}
