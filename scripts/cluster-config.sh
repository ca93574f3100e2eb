#!/usr/bin/env bash
# The certificates, and the configuration of NATS, Redis and nginx, for scripts/cluster, which sources this.
# shellcheck disable=SC2154 # It sets $dir and $password.

write_certificates() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825) roots
  cd "$dir/tls" || return
  "${new[@]}" -subj "/CN=Plaza trial authority" -keyout ca.key -out ca.pem 2>/dev/null
  "${new[@]}" -subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem \
    -addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext basicConstraints=CA:FALSE 2>/dev/null
  rm ca.key
  cat cert.pem key.pem >both.pem
  # Plaza trusts this file in place of the system's, so it has the system's too.
  for roots in ca.pem /etc/ssl/certs/ca-certificates.crt /etc/ssl/cert.pem; do [ ! -r $roots ] || cat $roots; done >roots.pem
}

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

# configure_redis NAME LINE...: Redis and Sentinel both write to this file when the primary changes.
configure_redis() {
  mkdir "$dir/$1"
  printf '%s\n' "bind 127.0.0.1" "port 0" "tls-port $(port "$1")" "tls-replication yes" "tls-auth-clients no" \
    "tls-cert-file \"$dir/tls/cert.pem\"" "tls-key-file \"$dir/tls/key.pem\"" "tls-ca-cert-file \"$dir/tls/ca.pem\"" \
    "dir \"$dir/$1\"" "requirepass $password" "${@:2}" >"$dir/$1/redis.conf"
}

configure_nginx() {
  local role
  {
    echo "daemon off; pid run/nginx.own; error_log stderr; events { worker_connections 4096; }"
    [ "$(id -u)" != 0 ] || echo "user nobody $(id -gn nobody);"
    echo "http { access_log off;"
    printf '%s_temp_path nginx-%s;\n' client_body{,} proxy{,} fastcgi{,} uwsgi{,} scgi{,}
    for role in commands queries; do
      echo "upstream $role { server $(addresses $role-1) max_fails=0; server $(addresses $role-2) max_fails=0; keepalive 256; }"
    done
    cat "$root/docker/nginx/routing.conf"
    echo "server { listen $(addresses nginx); listen $(addresses nginx-tls) ssl;"
    echo "ssl_certificate tls/cert.pem; ssl_certificate_key tls/key.pem;"
    cat "$root/docker/nginx/site.conf"
    echo "} }"
  } >"$dir/nginx.conf"
}

write_configs() {
  local number data=("masterauth $password" "appendonly yes" 'save ""' "maxmemory-policy noeviction" "repl-diskless-sync-delay 0")
  configure_haproxy
  configure_pgbouncer
  configure_nginx
  configure_redis redis-1 "${data[@]}"
  configure_redis redis-2 "${data[@]}" "replicaof 127.0.0.1 $(port redis-1)"
  for number in 1 2 3; do
    configure_etcd $number
    configure_patroni $number
    configure_nats $number
    configure_redis sentinel-$number "sentinel monitor plaza 127.0.0.1 $(port redis-1) 2" "sentinel auth-pass plaza $password" \
      "sentinel down-after-milliseconds plaza 2000" "sentinel failover-timeout plaza 5000"
  done
}
