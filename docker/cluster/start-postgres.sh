#!/usr/bin/env bash
# start-postgres.sh NAME: as the primary if POSTGRES_PRIMARY is that name, and otherwise as its standby.
set -euo pipefail
# A container's first process ignores a signal that it has no handler for.
trap 'exit 1' INT TERM

[ "$1" != "$POSTGRES_PRIMARY" ] || exec docker-entrypoint.sh postgres

export PGPASSWORD=$POSTGRES_PASSWORD
primary="host=$POSTGRES_PRIMARY user=plaza"
if [ ! -s "$PGDATA/PG_VERSION" ]; then
  until pg_isready --quiet --dbname="$primary"; do sleep 1; done
  # Beside its place, so that half a copy is never started.
  rm -rf "$PGDATA.new"
  pg_basebackup --dbname="$primary" --pgdata="$PGDATA.new" --checkpoint=fast
  touch "$PGDATA.new/standby.signal"
  mv -T "$PGDATA.new" "$PGDATA"
elif [ ! -e "$PGDATA/standby.signal" ]; then
  echo "$1 has a primary's data, but POSTGRES_PRIMARY is $POSTGRES_PRIMARY. See docs/deploying.md." >&2
  exit 1
fi
# The primary waits for this name alone, so a backup's stream never counts as the standby.
exec docker-entrypoint.sh postgres -c "primary_conninfo=$primary application_name=standby"
