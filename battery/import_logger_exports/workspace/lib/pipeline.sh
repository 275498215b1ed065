# The records between these stages are described in records.awk.

parsed() {
    read_index | while IFS=$TAB read -r number make _ SOURCE; do
        export SOURCE
        run_awk "formats/$make.awk" <"$COLDLOG_DATA/raw/$number"
    done
}

checked() {
    parsed | run_awk stages/check.awk
}

# Sorted by sensor, then by time.
placed() {
    checked | run_awk stages/dedupe.awk | sort -t "$TAB" -k 1,1 -k 2,2n | run_awk stages/place.awk
}
