# Frigo: a header, then serial,timestamp,celsius with times in UTC.

NR == 1 || $0 == "" {
    next
}

{
    if (split($0, field, ",") != 3)
        reject("bad row")
    else if ((seconds = parse_iso(field[2])) == "")
        reject("bad time")
    else if (!is_number(field[3]))
        reject("bad value")
    else
        reading(field[1], seconds, to_tenths(field[3]))
}
