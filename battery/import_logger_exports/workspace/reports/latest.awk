# Each sensor's last reading, and how it stands against its room's range.

BEGIN {
    load_rooms()
}

function verdict(room, tenths) {
    if (!(room in ZONE))
        return "unplaced"
    if (tenths < LOWEST[room])
        return "too cold"
    return tenths > HIGHEST[room] ? "too warm" : "ok"
}

NR > 1 && $1 != sensor {
    print line
}

{
    sensor = $1
    line = $1 OFS $4 OFS show_iso($2) OFS degrees($3) OFS verdict($4, $3 + 0)
}

END {
    if (NR)
        print line
}
