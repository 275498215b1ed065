# Silences of more than two intervals: sensor, from, to, and the number of readings missed.

BEGIN {
    load_sensors()
}

$1 == sensor && $2 - last > 2 * INTERVAL[sensor] {
    print sensor, show_iso(last), show_iso($2), int(($2 - last - 1) / INTERVAL[sensor])
}

{
    sensor = $1
    last = $2
}
