# Up to dedupe, a record is one of:
#   R  file  line  sensor  seconds  tenths
#   X  file  line  reason
# After dedupe it is: sensor, seconds, tenths. The place stage adds the room.

BEGIN {
    FS = OFS = "\t"
    CONVFMT = OFMT = "%.12g"
}

function reading(sensor, seconds, tenths) {
    print "R", ENVIRON["SOURCE"], NR, sensor, seconds, tenths
}

function reject(reason) {
    print "X", ENVIRON["SOURCE"], NR, reason
}

function floor(value,    whole) {
    whole = int(value)
    return whole > value ? whole - 1 : whole
}

function to_tenths(value) {
    return floor(value * 10 + 0.5)
}

function degrees(tenths) {
    return sprintf("%.1f", tenths / 10)
}

function is_number(text) {
    return text ~ /^-?[0-9]+(\.[0-9]+)?$/
}
