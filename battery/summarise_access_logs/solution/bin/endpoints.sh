#!/bin/sh
# Prints the requests, errors and mean duration of each endpoint.
set -eu
export LC_ALL=C
for file; do
    [ -f "$file" ] || { echo "no such file: $file" >&2; exit 1; }
done
awk '
NF == 6 && $3 ~ /^[A-Z]+$/ && $4 ~ /^\// && $5 ~ /^[0-9][0-9][0-9]$/ && $6 ~ /^[0-9]+m?s$/ {
    sub(/\?.*/, "", $4)
    count = split($4, segments, "/")
    endpoint = $3 " "
    for (n = 2; n <= count; n++) {
        endpoint = endpoint "/" (segments[n] ~ /^[0-9]+$/ ? ":id" : segments[n])
    }
    requests[endpoint]++
    errors[endpoint] += ($5 ~ /^5/)
    total[endpoint] += $6 * ($6 ~ /ms$/ ? 1 : 1000)
}
END {
    for (each in requests) print each, requests[each], errors[each], int(total[each] / requests[each])
}' "$@" | sort -k3,3nr -k2,2 -k1,1
