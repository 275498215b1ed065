# Turns readings that cannot be true into rejects.

BEGIN {
    load_sensors()
}

$1 == "R" && !($4 in CALIBRATION) {
    print "X", $2, $3, "unknown sensor"
    next
}

$1 == "R" && ($6 < -800 || $6 > 600) {
    print "X", $2, $3, "out of range"
    next
}

{
    print
}
