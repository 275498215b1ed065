#!/bin/sh
set -eu
here=$(dirname "$0")
. "$here/scripts/info.sh"
. "$here/scripts/needs.sh"
. "$here/scripts/package.sh"

components=$1
out=$2

count=0
for name in $(list_apps); do
    package "$name"
    count=$((count + 1))
done
echo "apps released: $count"
