# For each room and local day: the number of readings, the lowest, the mean and the highest.

BEGIN {
    load_rooms()
    load_zones()
}

$4 in ZONE {
    key = $4 OFS show_day($2 + offset_at(ZONE[$4], $2))
    if (!(key in count))
        low[key] = high[key] = $3 + 0
    count[key]++
    sum[key] += $3
    if ($3 < low[key])
        low[key] = $3 + 0
    if ($3 > high[key])
        high[key] = $3 + 0
}

END {
    for (key in count) {
        mean = floor(sum[key] / count[key] + 0.5)
        print key, count[key], degrees(low[key]), degrees(mean), degrees(high[key]) | "sort"
    }
    close("sort")
}
