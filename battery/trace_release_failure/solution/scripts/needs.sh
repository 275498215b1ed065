# Working out which libraries a component needs.

# walk_needs NAME: each library that it needs, after those that the library itself needs.
walk_needs() {
    for library in $(field "$1" needs); do
        if [ ! -f "$components/$library/info" ]; then
            echo "unknown library: $library" >&2
            exit 1
        fi
        (walk_needs "$library") || exit 1 # a subshell, to keep our $library
        echo "$library"
    done
}

all_needs() {
    found=$(walk_needs "$1") || exit 1 # a pipe would hide a failure
    echo "$found" | sort -u
}
