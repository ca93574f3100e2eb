#!/usr/bin/env bash
# Follows docs/installing.md and docs/going-public.md in a clean Debian, which it boots with systemd: from the
# installation to a sale, TLS, an encrypted backup, a restore, an upgrade and the removal. The booted system has no
# network but loopback. This needs root, and downloads Debian's packages, so it is not a part of CI.
#
#   scripts/test-package.sh PACKAGE.deb
#
# SUITE is the Debian release to test on. The default is this machine's.
set -euo pipefail
scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/setup.sh
. "$scripts/setup.sh"

fail() { say "$*" && exit 1; }

[ -f "${1:-}" ] || fail "Name the package that scripts/release has built."
[ "$(id -u)" = 0 ] || fail "This needs root."
has debootstrap || with_apt debootstrap
has systemd-nspawn || with_apt systemd-container

home=$(mktemp -d)
root=$home/root
machine=
clean_up() {
  local status=$?
  [ $status = 0 ] || tail -n 20 "$home/log" >&2
  if [ -n "$machine" ]; then
    kill "$machine" 2>/dev/null || true
    wait "$machine" || true
  fi
  rm -rf --one-file-system "$home"
}
trap clean_up EXIT

say "A clean Debian"
suite=${SUITE:-$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)}
debootstrap --variant=minbase --include=systemd,dbus "$suite" "$root" >"$home/log" 2>&1
install -m 644 "$1" "$root/opt/plaza.deb"
install "$scripts/test-package-inside.sh" "$root/opt/test"
# The packages are only downloaded here. They are installed in the booted system.
chroot "$root" apt-get update >"$home/log" 2>&1
chroot "$root" apt-get install --yes --download-only /opt/plaza.deb caddy curl jq man-db >"$home/log" 2>&1

options=(--quiet --boot --private-network --register=no --link-journal=no --console=passive --directory "$root")
[ -d /run/systemd/system ] || options+=(--keep-unit)
systemd-nspawn "${options[@]}" >"$home/log" 2>&1 &
machine=$!
inside() { nsenter --target "$init" --all env --ignore-environment PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 "$@"; }
deadline=$((SECONDS + 120))
until init=$(pgrep --parent $machine --exact systemd) && inside systemctl is-active --quiet multi-user.target 2>/dev/null; do
  if [ $SECONDS -gt $deadline ] || ! kill -0 $machine 2>/dev/null; then fail "The system did not boot."; fi
  sleep 1
done
inside /opt/test
