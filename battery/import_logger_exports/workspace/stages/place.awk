# Calibrates, finds the room, and applies the command line's filters, whose days are UTC.

BEGIN {
    load_sensors()
    load_placements()
    only_room = ENVIRON["ONLY_ROOM"]
    first_day = ENVIRON["SINCE"]
    last_day = ENVIRON["UNTIL"]
}

(first_day != "" && show_day($2) < first_day) || (last_day != "" && show_day($2) > last_day) {
    next
}

{
    room = room_at($1, $2)
    if (only_room == "" || room == only_room)
        print $1, $2, $3 + CALIBRATION[$1], room
}
