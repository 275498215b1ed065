log() {
    echo "$*" >&2
}
