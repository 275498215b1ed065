# Shared by the scripts in bin/.

die() {
    echo "$*" >&2
    exit 2
}

# backup_path FOLDER NAME DATE
backup_path() {
    echo "$1/$2-$3.tar.gz"
}

# list_backups FOLDER NAME: their paths, newest first.
list_backups() {
    for path in "$1/$2"-[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].tar.gz; do
        [ ! -f "$path" ] || printf '%s\n' "$path"
    done | sort -r
}
