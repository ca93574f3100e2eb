#!/usr/bin/env bash
# Packages the library as for a registry, and runs the tests of examples/bank against that package, outside the workspace.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/setup.sh
. scripts/setup.sh
require_servers
PATH=$PATH:$conda_prefix/bin

target=$(realpath "${CARGO_TARGET_DIR:-target}")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

cargo package --package plaza-eventsourcing --locked --allow-dirty --no-verify --quiet --target-dir "$folder/target"
mkdir "$folder/eventsourcing" "$folder/examples"
tar -xf "$folder"/target/package/plaza-eventsourcing-*.crate -C "$folder/eventsourcing" --strip-components 1
cp -R examples/bank "$folder/examples"
# These are the versions of the dependencies that the workspace is tested with.
cp Cargo.lock "$folder/examples/bank"

cd "$folder/examples/bank"
export CARGO_TARGET_DIR=$target
if cargo tree --edges normal --prefix none | grep -E '^(async-nats|redis|plaza-[a-z-]+) ' | grep -v '^plaza-eventsourcing '; then
  say "By default, the library must need neither NATS, nor Redis, nor another crate of Plaza."
  exit 1
fi
cargo test --quiet
