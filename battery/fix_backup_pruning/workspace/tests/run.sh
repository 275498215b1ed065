#!/bin/sh
set -eu
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

for day in 01 02 03; do
    touch -t "202503${day}0000" "$folder/db-2025-03-$day.tar.gz"
done
printed=$(sh "$(dirname "$0")/../bin/prune.sh" "$folder" db 2)
[ "$printed" = db-2025-03-01.tar.gz ]
[ ! -e "$folder/db-2025-03-01.tar.gz" ]
[ -e "$folder/db-2025-03-02.tar.gz" ]
echo ok
