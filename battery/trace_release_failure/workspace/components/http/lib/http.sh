respond() {
    log "answering with $1"
    printf 'HTTP/1.0 %s\r\n\r\n%s\n' "$1" "$2"
}
