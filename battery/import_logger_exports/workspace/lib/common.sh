TAB=$(printf '\t')

die() {
    printf 'coldlog: %s\n' "$*" >&2
    exit 1
}

# run_awk PROGRAM [OPERAND...]: runs one of our programs, with the shared functions.
run_awk() {
    program=$1
    shift
    awk -f "$ROOT/lib/records.awk" -f "$ROOT/lib/time.awk" -f "$ROOT/lib/tables.awk" \
        -f "$ROOT/$program" "$@"
}

check_day() {
    case $1 in
        [0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]) ;;
        *) die "not a day: $1" ;;
    esac
}

# Sets ONLY_ROOM, SINCE and UNTIL for stages/place.awk.
read_filters() {
    ONLY_ROOM='' SINCE='' UNTIL=''
    while [ $# -gt 0 ]; do
        [ $# -ge 2 ] || die "$1 needs a value"
        case $1 in
            --room) ONLY_ROOM=$2 ;;
            --since) check_day "$2" && SINCE=$2 ;;
            --until) check_day "$2" && UNTIL=$2 ;;
            *) die "unknown option $1" ;;
        esac
        shift 2
    done
    export ONLY_ROOM SINCE UNTIL
}
