#!/usr/bin/env bash
# Runs the guide's tests of vectors on a Postgres that has pgvector, which it installs from conda-forge, and with a small
# real model, which they download.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/setup.sh
. scripts/setup.sh

require_servers
others=$conda_prefix/bin:$PATH:/usr/sbin:/usr/local/sbin
conda_prefix=$(dirname "$conda_prefix")/pgvector
if [ ! -x "$conda_prefix/bin/postgres" ] && ! with_micromamba postgresql pgvector; then
  say "This needs micromamba."
  exit 1
fi
PLAZA_TEST_PGVECTOR=1 PLAZA_SERVERS_PATH=$conda_prefix/bin:$others ./test --test site -- guide::retrieval --include-ignored
