# Imports are kept unchanged as raw/NUMBER. The index has: number, make, checksum, file name.
INDEX=$COLDLOG_DATA/index.tsv

make_of() {
    IFS= read -r first <"$1" || true
    case $first in
        serial,timestamp,celsius) echo frigo ;;
        'KELVO '[12]) echo kelvo ;;
        *) return 1 ;;
    esac
}

read_index() {
    if [ -f "$INDEX" ]; then
        cat "$INDEX"
    fi
}

lock_store() {
    mkdir -p "$COLDLOG_DATA/raw"
    mkdir "$COLDLOG_DATA/lock" 2>/dev/null || die "another import is running"
    trap 'rmdir "$COLDLOG_DATA/lock"' EXIT
}

# Stores nothing unless every file is of a known make.
import_files() {
    for file; do
        [ -f "$file" ] || die "no file $file"
        make_of "$file" >/dev/null || die "$file is of no known make"
    done
    lock_store
    for file; do
        import_file "$file"
    done
}

import_file() {
    sum=$(cksum <"$1")
    last=0
    touch "$INDEX"
    while IFS=$TAB read -r number _ known name; do
        if [ "$known" = "$sum" ]; then
            printf 'skipped %s: same as %s\n' "${1##*/}" "$name"
            return
        fi
        last=$number
    done <"$INDEX"
    number=$((last + 1))
    cp -- "$1" "$COLDLOG_DATA/raw/$number"
    printf '%s\t%s\t%s\t%s\n' "$number" "$(make_of "$1")" "$sum" "${1##*/}" >>"$INDEX"
    printf 'imported %s\n' "${1##*/}"
}

list_imports() {
    read_index | cut -f 1,2,4
}

forget_import() {
    case $1 in
        '' | *[!0-9]*) die "not a number: $1" ;;
    esac
    [ -f "$COLDLOG_DATA/raw/$1" ] || die "no import $1"
    lock_store
    awk -F "$TAB" -v number="$1" '$1 != number' "$INDEX" >"$INDEX.new"
    mv "$INDEX.new" "$INDEX"
    rm -f "$COLDLOG_DATA/raw/$1"
}
