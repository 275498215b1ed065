_matrix() {
    local line="${words[1,CURRENT-1]} $PREFIX"
    local -a found=(${(f)"$(${~words[1]} completion --line "$line" 2>/dev/null)"})
    if (( $#found )); then
        compadd -Q -S '' -- ${(M)found:#*[=.]}
        compadd -Q -- ${found:#*[=.]}
    else
        compset -P '*='
        _files
    fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _matrix matrix
