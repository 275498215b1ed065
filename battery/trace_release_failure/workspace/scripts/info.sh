# Reading the components' info files.

# field NAME KEY
field() {
    sed -n "s/^$2=//p" "$components/$1/info"
}

list_apps() {
    for dir in "$components"/*/; do
        name=$(basename "$dir")
        if [ "$(field "$name" kind)" = app ]; then
            echo "$name"
        fi
    done
}
