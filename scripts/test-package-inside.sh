#!/usr/bin/env bash
# The part of scripts/test-package.sh that runs inside the clean system. It deletes the installed site.
set -euo pipefail
shopt -s inherit_errexit

say() { printf '%s\n' "$*" >&2; }
fail() { say "$*" && exit 1; }

[ "$0" = /opt/test ] || fail "Run scripts/test-package.sh instead."
cd /root
trap '[ $? = 0 ] || { say "Failed: $BASH_COMMAND"; journalctl --no-pager --lines 30 --unit "plaza*" --unit caddy >&2; }' EXIT
export DEBIAN_FRONTEND=noninteractive

quietly() { "$@" >said 2>&1 || fail "$* failed: $(tail -n 20 said)"; }
same() { [ "$1" = "$2" ] || fail "Expected \"$2\", but got \"$1\"."; }

# refuses TEXT COMMAND...: the command fails, and for the reason that has this text.
refuses() {
  if "${@:2}" >said 2>&1; then fail "This should have failed: ${*:2}"; fi
  grep -q -- "$1" said || fail "This should have failed with \"$1\", but said: $(cat said)"
}

eventually() {
  local deadline=$((SECONDS + 180))
  until "$@" >said 2>&1; do
    [ $SECONDS -lt $deadline ] || fail "Waited in vain for $*: $(cat said)"
    sleep 1
  done
}

site=http://127.0.0.1:8080
call() { curl --silent --show-error --fail-with-body --max-time 60 "$@"; }
status_of() { curl --silent --output /dev/null --max-time 60 --write-out '%{http_code}' "$@"; }
restart() { systemctl restart plaza && eventually call http://127.0.0.1:8080/readyz; }
token() { echo "Authorization: Bearer $(plazactl users create --json | jq -re .token)"; }
is_paid() { [ "$(call "$site/v1/orders/$1" -H "$admin" | jq -r .status)" = paid ]; }

# Prints the id of a new order that is paid.
sell() {
  local buyer order payment
  buyer=$(token)
  order=$(call -X POST "$site/v1/vouchers/$voucher/orders" -H "$buyer" | jq -re .id)
  payment=$(call -X POST "$site/v1/orders/$order/payments" -H "$buyer" | jq -re .id)
  quietly call -X POST "$site/v1/payments/sandbox/$payment/confirm"
  eventually is_paid "$order"
  echo "$order"
}

say "The installation"
quietly apt-get install --yes /opt/plaza.deb curl jq man-db
quietly systemctl disable --now postgresql redis-server nats-server
refuses inactive systemctl is-active plaza
same "$(systemd-analyze verify /lib/systemd/system/plaza* 2>&1)" ""
for unit in plaza plaza-backup; do
  quietly systemd-analyze security --offline=true --threshold=20 /lib/systemd/system/$unit.service
  tail -n 1 said >&2
done
quietly man plaza-up
grep -q PLAZA_LISTEN said
quietly man plazactl
# shellcheck disable=SC2016 # The inner shell expands it.
same "$(bash -c '. /usr/share/bash-completion/completions/plaza
  COMP_WORDS=(plaza doc) COMP_CWORD=1; _plaza plaza doc plaza; echo "${COMPREPLY[*]}"')" doctor
refuses "Permission denied" runuser -u nobody -- cat /etc/plaza/plaza.toml

say "The service, and a sale"
quietly systemctl enable --now plaza
eventually call $site/readyz
process=$(systemctl show --value --property MainPID plaza)
same "$(stat -c %U "/proc/$process")" plaza
grep -q '^CapBnd:.0*$' "/proc/$process/status"
refuses "Read-only file system" nsenter --target "$process" --mount touch /var/backups/plaza/written
login=$(jq -c .admin /var/lib/plaza/site/accounts.json)
admin="Authorization: Bearer $(call $site/v1/auth/sessions -d "$login" | jq -re .token)"
place=$(call $site/v1/places -H "$admin" -d '{"name": "Corner Café", "category": "cafe"}' | jq -re .id)
voucher=$(call $site/v1/vouchers -H "$admin" \
  -d '{"place_id": "'"$place"'", "title": "Two teas", "price": 300, "currency": "GBP", "stock": 10}' | jq -re .id)
first_order=$(sell)
quietly plazactl doctor
journalctl --unit plaza >journal
grep -q listening journal
if grep -qF -- "$(jq -r .password <<<"$login")" journal; then fail "The journal has the admin's password."; fi

say "TLS"
quietly apt-get install --yes caddy
echo "127.0.0.1 city.example" >>/etc/hosts
# Caddy's own authority takes the place of a public one. The rest is the file as it is shipped.
{ printf '{\n\tlocal_certs\n\tskip_install_trust\n}\n' && cat /usr/share/plaza/Caddyfile; } >/etc/caddy/Caddyfile
systemctl reload caddy
site=https://city.example
# The test goes on with play money, and with a limit that two requests reach.
printf '%s\n' "public_url = '$site'" "allow_insecure = true" "rate_limits = 'redirect=1/1h'" >>/etc/plaza/plaza.toml
restart
eventually call --insecure $site/readyz
refuses "problem *TLS .*certificate" plazactl doctor
install -m 644 /var/lib/caddy/.local/share/caddy/pki/authorities/local/root.crt /usr/local/share/ca-certificates/
quietly update-ca-certificates
same "$(status_of http://city.example/)" 308
same "$(status_of $site/metrics)" 404
second_order=$(sell)

say "Trusted proxies"
visit() { status_of --interface "$@" $site/s/none; }
refuses "problem *Proxy .*is not set" plazactl doctor
same "$(visit 127.0.0.2) $(visit 127.0.0.3)" "404 429"
echo "trusted_proxies = '127.0.0.1'" >>/etc/plaza/plaza.toml
restart
same "$(visit 127.0.0.2) $(visit 127.0.0.3) $(visit 127.0.0.2 -H 'X-Forwarded-For: 192.0.2.1')" "404 404 429"
quietly plazactl doctor
grep -q "warning *Backups" said

say "Backups"
quietly age-keygen -o key.txt
quietly age-keygen -o other-key.txt
printf '%s\n' "backup_recipients = ['$(age-keygen -y key.txt)']" "backup_keep = 2" >>/etc/plaza/plaza.toml
refuses "problem *Backups .*no backup" plazactl doctor
for _ in 1 2; do systemctl start plaza-backup; done
backups() { find /var/backups/plaza -type f -not -name .lock | sort; }
before=$(backups)
# The third is started by the timer, which finds that it has missed a day.
install -D /dev/null /var/lib/systemd/timers/stamp-plaza-backup.timer
touch --date "2 days ago" /var/lib/systemd/timers/stamp-plaza-backup.timer
install -D -m 644 <(printf '[Timer]\nRandomizedDelaySec=0\n') /etc/systemd/system/plaza-backup.timer.d/at-once.conf
quietly systemctl enable --now plaza-backup.timer
eventually test ! -e "$(head -n 1 <<<"$before")"
kept=$(backups)
same "$(wc -l <<<"$kept")" 2
same "$(head -n 1 <<<"$kept")" "$(tail -n 1 <<<"$before")"
refuses "recipient" plazactl backup --scheduled --backup-recipients age1wrong --backup-keep 1
same "$(backups)" "$kept"
# A disk that has room for one backup, but not for two.
newest=$(tail -n 1 <<<"$kept")
mount -t tmpfs -o "size=$(stat -c %s "$newest"),uid=$(id -u plaza)" small /mnt
cp -p "$newest" /mnt
refuses "no space left" plazactl backup --scheduled --backup-dir /mnt --backup-keep 1
same "$(find /mnt -type f -not -name .lock -printf %f)" "$(basename "$newest")"
refuses "problem *Backups .*no identity" plazactl doctor --identity - <other-key.txt
quietly plazactl doctor --identity - <key.txt
cat said >&2
same "$(grep -cE '^ok +(TLS|Proxy|Backups) ' said)" 3

say "A restore"
systemctl stop plaza
same "$(systemctl show --value --property Result plaza)" success
mv /var/lib/plaza/site /var/lib/plaza/old
refuses "no identity" plazactl restore "$newest" --identity - <other-key.txt
quietly plazactl restore "$newest" --identity - --revocations /var/lib/plaza/old <key.txt
same "$(find /tmp /var/tmp /var/lib/plaza /var/backups/plaza -type f -user plaza -exec zgrep -ls '^{"plaza_backup' {} +)" ""
restart
quietly plazactl verify
quietly plazactl effects resume
admin="Authorization: Bearer $(call $site/v1/auth/sessions -d "$login" | jq -re .token)"
is_paid "$first_order"
is_paid "$second_order"
sell >/dev/null

say "An upgrade, and the removal"
process=$(systemctl show --value --property MainPID plaza)
quietly dpkg --install /opt/plaza.deb
[ ! -e "/proc/$process" ] || fail "The upgrade did not restart the service."
eventually is_paid "$first_order"
quietly apt-get purge --yes plaza
refuses inactive systemctl is-active plaza
[ ! -e /etc/plaza ] || fail "The purge has left the settings."
[ -d /var/lib/plaza/site/data ] || fail "The purge has deleted the site."
same "$(backups)" "$kept"
say "The package is in order."
