_matrix() {
    local line=${COMP_LINE:0:COMP_POINT}
    local word=${line##*[[:space:]]}
    # Bash replaces only what follows the last = or :, which it gives as $2.
    local kept=${word%"$2"}
    mapfile -t COMPREPLY < <("${1/#\~/$HOME}" completion --line "$line" 2>/dev/null)
    COMPREPLY=("${COMPREPLY[@]#"$kept"}")
    if [[ ${COMPREPLY[0]-} == *[=.] ]]; then compopt -o nospace; fi
}
complete -o default -F _matrix matrix
