function __matrix_complete
    set -l line (commandline --current-process --cut-at-cursor | string join ' ')
    matrix completion --line "$line" 2>/dev/null; or __fish_complete_path (commandline -ct)
end
complete --command matrix --no-files --arguments '(__matrix_complete)'
