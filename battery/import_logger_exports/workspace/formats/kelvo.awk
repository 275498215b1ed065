# Kelvo: "unit SENSOR", "start SECONDS STEP", then values in kelvin, one for each step.
# "---" is a step with no reading.

BEGIN {
    FS = " "
}

NR == 1 || NF == 0 {
    next
}

$1 == "unit" {
    sensor = $2
    step = 0
    next
}

$1 == "start" {
    step = 0
    if (NF == 3 && $2 ~ /^[0-9]+$/ && $3 ~ /^[1-9][0-9]*$/) {
        seconds = $2 + 0
        step = $3 + 0
    } else {
        reject("bad time")
    }
    next
}

!step {
    reject("bad row")
    next
}

{
    for (n = 1; n <= NF; n++) {
        if (is_number($n))
            reading(sensor, seconds, floor((floor($n * 100 + 0.5) - 27315 + 5) / 10))
        else if ($n != "---")
            reject("bad value")
        seconds += step
    }
}
