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
[ "$keep" -ge 1 ] 2>/dev/null || die "KEEP must be a whole number of at least 1"

list_backups "$folder" "$name" | sed "1,${keep}d" | sort | while IFS= read -r backup; do
    printf '%s\n' "${backup##*/}"
    [ $dry_run = yes ] || rm -f -- "$backup" "$backup.sha256"
done
