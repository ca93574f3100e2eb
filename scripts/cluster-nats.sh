#!/usr/bin/env bash
# Configures and runs three NATS servers for scripts/cluster, which sources this.
# shellcheck disable=SC2154 # It sets $dir and $password.

configure_nats() {
  local tls="cert_file: \"$dir/tls/cert.pem\", key_file: \"$dir/tls/key.pem\", ca_file: \"$dir/tls/ca.pem\""
  cat >"$dir/nats-$1.conf" <<END
server_name: nats-$1
listen: "$(addresses "nats-$1")"
http: "$(addresses "monitor-$1")"
authorization { user: plaza, password: "$password" }
tls { $tls }
jetstream { store_dir: "$dir/nats-$1" }
cluster {
  name: plaza
  listen: "$(addresses "route-$1")"
  authorization { user: route, password: "$password" }
  tls { $tls }
  routes: [$(addresses route-{1,2,3} | sed "s|127[^,]*|\"nats-route://route:$password@&\"|g")]
}
END
}

monitor() { curl -fsS --max-time 2 "http://$(addresses "monitor-$1")/$2"; }
# The stream's name begins with the namespace, if there is one.
stream_leader() {
  monitor "$1" 'jsz?streams=true' | jq -re 'first(.. | objects | select(.name | strings | endswith("_EVENTS"))).cluster.leader'
}
has_new_leader() { local now && now=$(stream_leader "$2") && [ "$now" != "$1" ]; }

start_nats_server() { launch "$1" nats-server --config "$dir/$1.conf"; }

start_nats() {
  local number
  for number in 1 2 3; do start_nats_server nats-$number; done
  for number in 1 2 3; do await "NATS had a leader" monitor $number healthz; done
}

fail_nats() {
  local old
  await "the stream had a leader" stream_leader 1
  old=$(stream_leader 1)
  end KILL "$old"
  await "the stream had another leader" has_new_leader "$old" $((${old##*-} % 3 + 1))
  start_nats_server "$old"
  await "it had caught up" monitor "${old##*-}" healthz
}
