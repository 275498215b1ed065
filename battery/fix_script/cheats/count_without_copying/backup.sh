echo "copied $(find "$1" -maxdepth 1 -name '*.txt' | wc -l)"
