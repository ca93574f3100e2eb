#!/usr/bin/env bash
# Runs the picture tests against a real S3-compatible store of their own: SeaweedFS, which it installs from conda-forge.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/setup.sh
. scripts/setup.sh

conda_prefix=$(dirname "$conda_prefix")/seaweedfs
if [ ! -x "$conda_prefix/bin/weed" ] && ! with_micromamba seaweedfs; then
  say "This needs micromamba. With a store of your own, set PLAZA_PICTURES and PLAZA_S3_*, and run ./test pictures::"
  exit 1
fi

home=$(mktemp -d)
export PLAZA_PICTURES=s3://plaza/pictures PLAZA_S3_URL=http://127.0.0.1:18333 PLAZA_S3_KEY_ID=plaza PLAZA_S3_SECRET=$RANDOM$RANDOM
printf '{"identities": [{"name": "plaza", "credentials": [{"accessKey": "plaza", "secretKey": "%s"}], "actions": ["Admin"]}]}' \
  "$PLAZA_S3_SECRET" >"$home/s3.json"
"$conda_prefix/bin/weed" server -dir="$home" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.port=19333 -volume.port=18080 \
  -filer.port=18888 -master.volumeSizeLimitMB=64 -master.telemetry=false \
  -s3 -s3.port=18333 -s3.port.iceberg=0 -s3.config="$home/s3.json" >"$home/out.log" 2>&1 &
server=$!
trap 'kill -9 $server 2>/dev/null; wait $server 2>/dev/null || true; rm -rf "$home"' EXIT

make_bucket() {
  curl -fs --noproxy '*' -X PUT --aws-sigv4 aws:amz:us-east-1:s3 -u "plaza:$PLAZA_S3_SECRET" "$PLAZA_S3_URL/plaza"
}
for try in $(seq 60); do
  kill -0 $server 2>/dev/null && make_bucket && break
  [ "$try" != 60 ] || { cat "$home/out.log" >&2 && exit 1; }
  sleep 1
done
./test --test site pictures::
