#!/usr/bin/env bash
# Walks the pages' main flows in Firefox and WebKitGTK, on Debian: scripts/test-browsers.sh [firefox] [webkit]
# It needs the binary that `cargo build` makes, and installs the browsers and their drivers on first use.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/setup.sh
. scripts/setup.sh

fail() { say "$*" && exit 1; }

[ $# -gt 0 ] || set -- firefox webkit
[ -x "${CARGO_TARGET_DIR:-target}/debug/plaza" ] || fail "Plaza is not built. Run cargo build first."
PATH=$PATH:$conda_prefix/bin
for engine in "$@"; do
  case $engine in
    firefox)
      has firefox-esr firefox || with_apt firefox-esr || fail "Install Firefox, and run this again."
      has geckodriver || with_micromamba geckodriver || fail "Install geckodriver or micromamba, and run this again."
      ;;
    webkit) has WebKitWebDriver || with_apt webkit2gtk-driver || fail "Install WebKitWebDriver, and run this again." ;;
    *) fail "The engines are firefox and webkit, not $engine." ;;
  esac
done
has node || install_packages nodejs
require_servers

# WebKitGTK has no headless mode, so both browsers get a screen that nobody sees.
if [ -z "${PLAZA_HIDDEN_SCREEN:-}" ]; then
  { has xvfb-run && has xauth; } || with_apt xvfb xauth || fail "Install xvfb-run, and run this again."
  exec env -u WAYLAND_DISPLAY PLAZA_HIDDEN_SCREEN=1 \
    xvfb-run --auto-servernum --server-args="-screen 0 1280x1024x24" scripts/test-browsers.sh "$@"
fi

free_port() {
  node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => (console.log("" + s.address().port), s.close()))'
}

driver=
stop_driver() {
  [ -n "$driver" ] || return 0
  kill "$driver" 2>/dev/null || true
  wait "$driver" || true
  driver=
}
log=$(mktemp)
trap 'stop_driver; rm -f "$log"' EXIT

status=0
for engine in "$@"; do
  port=$(free_port)
  case $engine in
    firefox) geckodriver --host=127.0.0.1 --port="$port" --websocket-port=0 >"$log" 2>&1 & ;;
    webkit) WebKitWebDriver --host=127.0.0.1 --port="$port" >"$log" 2>&1 & ;;
  esac
  driver=$!
  if ! node tests/browser/engines/flows.js "$engine" "http://127.0.0.1:$port"; then
    status=1
    say "The end of the driver's log:"
    tail -n 10 "$log" >&2
  fi
  stop_driver
done
exit "$status"
