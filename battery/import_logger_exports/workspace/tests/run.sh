set -eu
cd "$(dirname "$0")/.."
COLDLOG_DATA=$(mktemp -d)
export COLDLOG_DATA
trap 'rm -rf "$COLDLOG_DATA"' EXIT

sh bin/coldlog import samples/frigo.csv samples/kelvo.log >/dev/null
for command in lint readings rejects daily excursions gaps latest; do
    sh bin/coldlog "$command"
done | diff tests/expected.txt -
echo ok
