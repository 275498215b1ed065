# Spells outside a room's range that last longer than it allows: sensor, room, start, minutes,
# and the worst reading. A spell ends at the first good reading, or else at its own last one.

BEGIN {
    load_rooms()
}

function excess(room, tenths) {
    if (tenths < LOWEST[room])
        return LOWEST[room] - tenths
    return tenths > HIGHEST[room] ? tenths - HIGHEST[room] : 0
}

function finish(seconds) {
    if (active && seconds - start > GRACE[room])
        print sensor, room, show_iso(start), int((seconds - start) / 60), degrees(worst)
    active = 0
}

$1 != sensor || $4 != room {
    finish(last)
    sensor = $1
    room = $4
}

room in ZONE {
    if (!excess(room, $3)) {
        finish($2)
    } else if (!active) {
        active = 1
        start = $2
        worst = $3 + 0
    } else if (excess(room, $3) > excess(room, worst)) {
        worst = $3 + 0
    }
    last = $2
}

END {
    finish(last)
}
