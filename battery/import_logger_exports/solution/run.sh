sed "s/^        'KELVO /        *'#Polar'*) echo polar ;;\\
&/" lib/store.sh >edited && mv edited lib/store.sh
cat >stages/dedupe.awk <<'DEDUPE'
$1 == "R" && ($7 != "" || !(($4 OFS $5) in tenths)) {
    tenths[$4 OFS $5] = $7 == "void" ? "" : $6
}

END {
    for (key in tenths)
        if (tenths[key] != "")
            print key, tenths[key]
}
DEDUPE
cat >formats/polar.awk <<'POLAR'
BEGIN {
    load_zones()
}

function fields(line, field,    count, n, char, quoted) {
    field[count = 1] = ""
    for (n = 1; n <= length(line); n++) {
        char = substr(line, n, 1)
        if (char == "\"")
            quoted = !quoted
        else if (char == ";" && !quoted)
            field[++count] = ""
        else
            field[count] = field[count] char
    }
    return count
}

function utc(text, sensor,    shape, part, clock, n, seconds, found) {
    shape = text
    gsub(/[0-9]/, "0", shape)
    split(text, part, /[. :]/)
    clock = moment(part[3] + 0, part[2] + 0, part[1] + 0, part[4] + 0, part[5] + 0, 0)
    if (shape != "00.00.0000 00:00" || clock == "")
        return ""
    found = ""
    for (n = 1; n <= PERIODS[zone]; n++) {
        seconds = clock - PERIOD_OFFSET[zone, n]
        if (seconds < PERIOD_START[zone, n] || (n < PERIODS[zone] && seconds >= PERIOD_START[zone, n + 1]))
            continue
        if (found == "" || latest[sensor] >= found)
            found = seconds
    }
    return found
}

{ sub(/\r$/, "") }
/^#Zone: / { zone = substr($0, 8); width = 0 }
NR == 1 || /^#/ || $0 == "" { next }

!width {
    width = fields($0, field)
    for (n = 1; n <= width; n++)
        column[field[n]] = n
    next
}

{
    count = fields($0, field)
    sensor = field[column["Logger"]]
    kind = field[column["Kind"]]
    if (count != width || sensor !~ /^(PL-)?[0-9]+$/ || (kind != "" && kind != "corrected" && kind != "void")) {
        reject("bad row")
        next
    }
    sub(/^(PL-)?0*/, "", sensor)
    sensor = sprintf("PL-%05d", sensor)
    if ((seconds = utc(field[column["Time"]], sensor)) == "") {
        reject("bad time")
        next
    }
    if (kind == "" && seconds > latest[sensor])
        latest[sensor] = seconds
    value = kind == "void" ? "0" : field[column["Value"]]
    unit = kind == "void" ? "C" : field[column["Unit"]]
    sub(/,/, ".", value)
    if (!is_number(value) || (unit != "C" && unit != "F")) {
        reject("bad value")
        next
    }
    value = unit == "F" ? (value - 32) * 50 / 9 : value * 10
    reading(sensor, seconds, int(value + (value < 0 ? -0.5000001 : 0.5000001)) OFS kind)
}
POLAR
