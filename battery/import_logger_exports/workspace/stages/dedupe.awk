# Loggers are often read out twice, so exports overlap.

$1 == "R" && !(($4, $5) in seen) {
    seen[$4, $5] = 1
    print $4, $5, $6
}
