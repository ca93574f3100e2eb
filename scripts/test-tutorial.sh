#!/usr/bin/env bash
# Runs the `sh` blocks of docs/tutorial.md, or of the given page, against a new demo site. Build Plaza first.
#
# A block must succeed. If a `text` block comes next, it must print exactly that text. An answer with an error status
# fails a block, unless the line before the block is `<!-- refused -->`.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
page=$(realpath "${1:-$root/docs/tutorial.md}")
cd "$root"
# shellcheck source=scripts/setup.sh
. scripts/setup.sh

fail() { say "$*" && exit 1; }

plaza=${CARGO_TARGET_DIR:-target}/debug/plaza
[ -x "$plaza" ] || fail "There is no $plaza. Run: cargo build"
[[ $plaza = /* ]] || plaza=$PWD/$plaza

require_servers
for tool in curl jq; do has $tool || install_packages $tool; done
PATH=$PATH:$conda_prefix/bin

home=$(mktemp -d)
clean_up() {
  local status=$? job
  [ $status = 0 ] || grep -hE '"(WARN|ERROR)"|^[^{]' "$home/site.log" | tail -n 10 >&2 || true
  for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
  wait
  rm -rf "$(jq -r '.system_folder // empty' "$home/.plaza/stack.json" 2>/dev/null)" "$home"
}
trap clean_up EXIT
# As root, the servers run as another user, who must be able to enter it.
chmod 711 "$home"

# No one's own plaza.toml, .curlrc, proxy or variables take part.
cd "$home"
for name in "${!PLAZA_@}"; do [ "$name" = PLAZA_SERVERS_PATH ] || unset "$name"; done
export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
ln -s "$plaza" run
ln -s "$root/docs" "$root/examples" .

# Only a run that hangs reaches this deadline, even on a machine that is very busy.
deadline=$((SECONDS + 300))

./run up --demo --json --listen 127.0.0.1:0 >site.json 2>site.log &
node=$!
until address=$(jq -nre 'input.url' site.json 2>/dev/null); do
  kill -0 $node 2>/dev/null || fail "The site has not started."
  [ $SECONDS -lt $deadline ] || fail "Waited in vain for the site to start."
  sleep 0.1
done

# Each block becomes a file that is named after its line in the page.
mkdir blocks
awk -v address="$address" '
  file && /^```$/ { close(file); file = ""; next }
  file { gsub(/http:\/\/127\.0\.0\.1:8080/, address); print >file; next }
  /^```sh$/ {
    block = sprintf("blocks/%04d", NR)
    file = block ".sh"
    if (previous == "<!-- refused -->") printf "" >(block ".refused")
  }
  /^```text$/ { file = block ".expected" }
  { previous = $0 }
' "$page"

# The blocks call this in place of curl. It notes a failure in a file, because a loop's condition hides an exit status.
# shellcheck disable=SC2317
curl() {
  local options=(--disable --show-error --max-time 120)
  [ -e "$block.refused" ] || options+=(--fail-with-body)
  command curl "${options[@]}" "$@" || { touch "$block.failed" && return 1; }
}

# The blocks call this while they poll.
# shellcheck disable=SC2317
sleep() {
  [ ! -e "$block.failed" ] || fail "A request has failed."
  [ $SECONDS -lt $deadline ] || fail "The block has waited in vain."
  command sleep "$@"
}

# shellcheck disable=SC2317
name_failed_block() {
  say "$page: the block at line $((10#${block#blocks/})) has failed. It printed:"
  cat "$block.printed" >&2
}

# The blocks share one shell, as they do for a reader. It is a subshell, so that they cannot change this script's state.
(
  trap '[ $? = 0 ] || name_failed_block' EXIT
  for script in blocks/*.sh; do
    block=${script%.sh}
    # shellcheck source=/dev/null
    . "./$script" >"$block.printed"
    [ ! -e "$block.failed" ] || fail "A request has failed."
    [ ! -e "$block.expected" ] || diff -u "$block.expected" "$block.printed" >&2
  done
)
say "Every block of $(basename "$page") does what the page says."
