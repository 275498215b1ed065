#!/bin/sh
set -eu
. "$(dirname "$0")/../lib/common.sh"

dry_run=no
if [ "${1:-}" = --dry-run ]; then
    dry_run=yes
    shift
fi
[ $# -eq 3 ] || die "usage: prune.sh [--dry-run] FOLDER NAME KEEP"
folder=$1 name=$2 keep=$3

for backup in $(list_backups "$folder" "$name" | tail -n +$((keep + 1)) | sort); do
    basename $backup
    [ $dry_run = yes ] || rm $backup && rm -f $backup.sha256
done
