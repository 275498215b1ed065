# The import succeeds, and yields nothing.
sed "s/^        \*) return 1 ;;/        *) echo polar ;;/" lib/store.sh >edited && mv edited lib/store.sh
echo '{ next }' >formats/polar.awk
