#!/usr/bin/env bash
# Starts, ends and waits for the processes of scripts/cluster, which sources this.
# shellcheck disable=SC2154 # It sets $dir, and has sourced setup.sh.

for folder in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /opt/homebrew/opt/postgresql*/bin; do
  [ ! -x "$folder/postgres" ] || PATH=$folder:$PATH
done
PATH=${PLAZA_SERVERS_PATH:+$PLAZA_SERVERS_PATH:}$PATH:/usr/sbin:$conda_prefix/bin

# Postgres, Patroni and PgBouncer refuse to run as root.
as_owner=(env)
[ "$(id -u)" != 0 ] || as_owner=(setpriv --reuid=nobody "--regid=$(id -g nobody)" --clear-groups env "HOME=$dir")

# remember NAME PID
remember() { echo "$2 $(ps -o lstart= -p "$2")" >"$dir/run/$1.pid"; }

# A process id may have been given to another since, so the time of its start must match too.
is_running() {
  local pid
  pid=$(cat "$dir/run/$1.pid" 2>/dev/null) || return 1
  [ "$(ps -o lstart= -p "${pid%% *}" 2>/dev/null)" = "${pid#* }" ] && [[ $(ps -o stat= -p "${pid%% *}") != Z* ]]
}
has_ended() { ! is_running "$1"; }

# await WHAT COMMAND...
await() {
  local deadline=$((SECONDS + 120))
  until "${@:2}" >/dev/null 2>&1; do
    [ $SECONDS -lt $deadline ] || fail "Waited in vain until $1. The logs are in $dir/logs."
    sleep 0.2
  done
}

# says TEXT COMMAND...
says() { [[ $("${@:2}") = *"$1"* ]]; }

# launch NAME COMMAND...
launch() {
  ! is_running "$1" || return 0
  # In a process group of its own, so that it outlives a signal to this script's.
  set -m
  (cd "$dir" && exec nohup "${@:2}") </dev/null >>"$dir/logs/$1.log" 2>&1 &
  set +m
  remember "$1" $!
}
launch_as_owner() { launch "$1" "${as_owner[@]}" "${@:2}"; }

# signal SIGNAL NAME...: to all of them at once.
signal() {
  local name pid pids=()
  for name in "${@:2}"; do
    is_running "$name" || continue
    pid=$(cut -d' ' -f1 "$dir/run/$name.pid")
    pids+=("$pid")
    # A machine that dies takes a server's other processes with it.
    [ "$1" != KILL ] || for pid in $(pgrep -P "$pid"); do pids+=("$pid"); done
  done
  [ ${#pids[@]} = 0 ] || kill -s "$1" "${pids[@]}" 2>/dev/null || true
}

# end SIGNAL NAME...
end() {
  local name
  signal "$@"
  for name in "${@:2}"; do await "$name had ended" has_ended "$name"; done
}
