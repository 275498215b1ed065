#!/bin/sh
set -eu
. "$(dirname "$0")/../lib/common.sh"

[ $# -eq 3 ] || die "usage: backup.sh SOURCE FOLDER NAME"
archive=$(backup_path "$2" "$3" "$(date +%Y-%m-%d)")
tar -czf "$archive" -C "$1" .
sha256sum <"$archive" >"$archive.sha256"
