# Checks the tables of etc/ against each other.

function complain(table, subject, problem) {
    print table ".tsv: " subject ": " problem | "sort"
    status = 1
}

function check_order(table, subject, count, times,    n) {
    for (n = 1; n <= count; n++) {
        if (times[subject, n] == "")
            complain(table, subject, "bad time")
        else if (n > 1 && times[subject, n] <= times[subject, n - 1])
            complain(table, subject, "not oldest first")
    }
}

function check_placements(sensor,    n) {
    if (!(sensor in CALIBRATION))
        complain("placements", sensor, "unknown sensor")
    for (n = 1; n <= MOVES[sensor]; n++)
        if (!(MOVED_TO[sensor, n] in ZONE))
            complain("placements", sensor, "unknown room " MOVED_TO[sensor, n])
    check_order("placements", sensor, MOVES[sensor], MOVED_AT)
}

function check_room(room) {
    if (!(ZONE[room] in PERIODS))
        complain("rooms", room, "unknown zone " ZONE[room])
    if (LOWEST[room] >= HIGHEST[room])
        complain("rooms", room, "empty range")
}

function check_sensor(sensor) {
    if (!(sensor in MOVES))
        complain("sensors", sensor, "never placed")
    if (INTERVAL[sensor] <= 0)
        complain("sensors", sensor, "no interval")
}

BEGIN {
    load_sensors()
    load_rooms()
    load_placements()
    load_zones()
    for (name in MOVES)
        check_placements(name)
    for (name in ZONE)
        check_room(name)
    for (name in CALIBRATION)
        check_sensor(name)
    for (name in PERIODS)
        check_order("zones", name, PERIODS[name], PERIOD_START)
    close("sort")
    exit status
}
