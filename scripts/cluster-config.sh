#!/usr/bin/env bash
# Writes the certificates and the configuration files of scripts/cluster, which sources this.
# shellcheck disable=SC2154 # It sets $dir, $root and $cities_domain.

write_certificates() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825) roots
  cd "$dir/tls" || return
  "${new[@]}" -subj "/CN=Plaza trial authority" -keyout ca.key -out ca.pem 2>/dev/null
  "${new[@]}" -subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem \
    -addext "subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:*.$cities_domain" -addext basicConstraints=CA:FALSE 2>/dev/null
  rm ca.key
  cat cert.pem key.pem >both.pem
  # Plaza trusts this file in place of the system's, so it has the system's too.
  for roots in ca.pem /etc/ssl/certs/ca-certificates.crt /etc/ssl/cert.pem; do [ ! -r $roots ] || cat $roots; done >roots.pem
}

nginx_listeners() { echo "listen $(addresses nginx); listen $(addresses nginx-tls) ssl;"; }

# nginx_server HOST
nginx_server() {
  echo "server { $(nginx_listeners) server_name $1;"
  cat "$root/docker/nginx/site.conf"
  echo "}"
}

configure_nginx() {
  local role
  {
    echo "daemon off; pid run/nginx.own; error_log stderr; worker_rlimit_nofile 16384; events { worker_connections 8192; }"
    [ "$(id -u)" != 0 ] || echo "user nobody $(id -gn nobody);"
    echo "http { access_log off;"
    printf '%s_temp_path nginx-%s;\n' client_body{,} proxy{,} fastcgi{,} uwsgi{,} scgi{,}
    for role in commands queries; do
      echo "upstream $role { server $(addresses $role-1) max_fails=0; server $(addresses $role-2) max_fails=0; keepalive 256; }"
    done
    # One sale is fastest on one node, so the second only stands by.
    echo "upstream sales { server $(addresses sales-1) max_fails=0; server $(addresses sales-2) max_fails=0 backup; keepalive 256; }"
    cat "$root/docker/nginx/routing.conf"
    echo "ssl_certificate tls/cert.pem; ssl_certificate_key tls/key.pem; server_names_hash_bucket_size 128;"
    # The first server gets every host name that no other server has.
    nginx_server localhost
    echo "server { $(nginx_listeners) server_name *.$cities_domain; return 404; }"
    echo "include cities/*/nginx.conf; }"
  } >"$dir/nginx.conf"
}

write_configs() {
  local number
  configure_haproxy
  configure_pgbouncer
  configure_redis
  configure_nginx
  for number in 1 2 3; do
    configure_etcd $number
    configure_patroni $number
    configure_nats $number
  done
}
