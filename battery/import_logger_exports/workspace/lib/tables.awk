# The tables of etc/. A program loads those that it needs in its BEGIN.

function next_row(table, row,    path, line) {
    path = ENVIRON["COLDLOG_ETC"] "/" table ".tsv"
    while ((getline line < path) > 0)
        if (line != "" && line !~ /^#/)
            return split(line, row, "\t")
    close(path)
    return 0
}

function load_sensors(    row) {
    while (next_row("sensors", row)) {
        CALIBRATION[row[1]] = row[2] + 0
        INTERVAL[row[1]] = row[3] * 60
    }
}

function load_rooms(    row) {
    while (next_row("rooms", row)) {
        ZONE[row[1]] = row[2]
        LOWEST[row[1]] = to_tenths(row[3])
        HIGHEST[row[1]] = to_tenths(row[4])
        GRACE[row[1]] = row[5] * 60
    }
}

function load_placements(    row, n) {
    while (next_row("placements", row)) {
        n = ++MOVES[row[1]]
        MOVED_TO[row[1], n] = row[2]
        MOVED_AT[row[1], n] = parse_iso(row[3])
    }
}

function load_zones(    row, n) {
    while (next_row("zones", row)) {
        n = ++PERIODS[row[1]]
        PERIOD_START[row[1], n] = parse_iso(row[2])
        PERIOD_OFFSET[row[1], n] = row[3] * 60
    }
}

function room_at(sensor, seconds,    n) {
    for (n = MOVES[sensor]; n > 0; n--)
        if (MOVED_AT[sensor, n] <= seconds)
            return MOVED_TO[sensor, n]
    return "-"
}

# How many seconds the zone's clocks are ahead of UTC at a moment.
function offset_at(zone, seconds,    n) {
    for (n = PERIODS[zone]; n > 0; n--)
        if (PERIOD_START[zone, n] <= seconds)
            return PERIOD_OFFSET[zone, n]
    return 0
}
