#!/usr/bin/env bash
# Finds or installs what Plaza needs: Postgres, Redis and nats-server. Sourced by ./run, ./test and .ci/run.
# It looks in the same folders as `plaza up` does.

say() { printf '%s\n' "$*" >&2; }

if [ "$(id -u)" = 0 ]; then
  # Not under root's home, which the servers' user cannot enter.
  conda_prefix=/opt/plaza/servers
else
  conda_prefix=${HOME:-}/.local/share/plaza/servers
fi

# has NAME...: whether a program with any of these names is installed.
has() {
  local name folder
  for name in "$@"; do
    command -v "$name" >/dev/null && return 0
    for folder in /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin \
      /usr/lib/postgresql/*/bin /usr/pgsql-*/bin \
      {/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/postgresql*/bin \
      /opt/plaza/servers/bin "$conda_prefix/bin"; do
      [ -x "$folder/$name" ] && return 0
    done
  done
  return 1
}

with_apt() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  command -v apt-get >/dev/null || return 1
  if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null || return 1
    as_root=(sudo "${as_root[@]}")
  fi
  say "Installing with: ${as_root[*]} apt-get install $*"
  say "A server's package may also start it as a system service. Plaza runs its own and does not use that one."
  "${as_root[@]}" apt-get update -qq >&2 || say "Some package lists could not be updated."
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}

with_brew() {
  command -v brew >/dev/null || return 1
  local formula=$1
  case $formula in
    postgresql) formula=postgresql@17 ;;
    redis-server) formula=redis ;;
  esac
  say "Installing with: brew install $formula"
  brew install "$formula" >&2
}

with_micromamba() {
  command -v micromamba >/dev/null || return 1
  local verb=create
  [ -d "$conda_prefix/conda-meta" ] && verb=install
  say "Installing with: micromamba $verb -p $conda_prefix -c conda-forge $*"
  (umask 022 && micromamba "$verb" -y -p "$conda_prefix" --override-channels -c conda-forge "$@" >&2)
}

# install_packages PACKAGE...: by their Debian names, one at a time, since a manager may have only some of them.
# A user who is not root is asked for sudo last.
install_packages() {
  local managers=(with_brew with_micromamba with_apt) manager package
  [ "$(id -u)" = 0 ] && managers=(with_apt with_micromamba)
  for package in "$@"; do
    for manager in "${managers[@]}"; do
      "$manager" "$package" && continue 2
    done
    say "Could not install $package with apt, Homebrew or micromamba. Install it another way, and run this again."
    return 1
  done
}

require_rust() {
  command -v cargo >/dev/null || PATH=$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin
  command -v cargo >/dev/null && return 0
  say "Plaza needs Rust 1.95 or later: https://rustup.rs"
  return 1
}

require_servers() {
  local missing=()
  [ -n "${PLAZA_SERVERS_PATH:-}" ] && return 0
  has postgres || missing+=(postgresql)
  has redis-server valkey-server || missing+=(redis-server)
  has nats-server || missing+=(nats-server)
  [ ${#missing[@]} = 0 ] && return 0
  say "Plaza needs ${missing[*]}, and will now install what is missing."
  install_packages "${missing[@]}"
}

# The tests send mail to mailpit. Debian has no package of it.
require_mailpit() {
  has mailpit || install_packages mailpit
}
