#!/bin/sh
# Prints how often each status occurs.
set -eu
awk '$4 ~ /^\// && $5 ~ /^[0-9][0-9][0-9]$/ { seen[$5]++ }
     END { for (status in seen) print status, seen[status] }' "$@" | sort
