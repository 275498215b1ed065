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
    ls -r "$1/$2"-*.tar.gz 2>/dev/null | grep -v replica
}
