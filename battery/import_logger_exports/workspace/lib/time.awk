# Calendar arithmetic, since POSIX awk has none. Moments are seconds since 1970, UTC.

function is_leap(year) {
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

function month_days(year, month) {
    if (month == 2)
        return 28 + is_leap(year)
    return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31
}

# Gives "" if there is no such time.
function moment(year, month, day, hour, minute, second,    days, n) {
    if (year < 1970 || month < 1 || month > 12 || day < 1 || day > month_days(year, month))
        return ""
    if (hour > 23 || minute > 59 || second > 59)
        return ""
    days = day - 1
    for (n = 1970; n < year; n++)
        days += 365 + is_leap(n)
    for (n = 1; n < month; n++)
        days += month_days(year, n)
    return ((days * 24 + hour) * 60 + minute) * 60 + second
}

function parse_iso(text,    shape, part) {
    shape = text
    gsub(/[0-9]/, "0", shape)
    if (shape != "0000-00-00T00:00:00Z")
        return ""
    split(text, part, /[-T:Z]/)
    return moment(part[1] + 0, part[2] + 0, part[3] + 0, part[4] + 0, part[5] + 0, part[6] + 0)
}

function show_day(seconds,    days, year, month) {
    days = int(seconds / 86400)
    for (year = 1970; days >= 365 + is_leap(year); year++)
        days -= 365 + is_leap(year)
    for (month = 1; days >= month_days(year, month); month++)
        days -= month_days(year, month)
    return sprintf("%04d-%02d-%02d", year, month, days + 1)
}

function show_iso(seconds,    rest) {
    rest = seconds % 86400
    return show_day(seconds) sprintf("T%02d:%02d:%02dZ", rest / 3600, rest / 60 % 60, rest % 60)
}
