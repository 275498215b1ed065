# Trusts a text search: drops each function whose name appears nowhere else.
for name in $(sed -n 's/^def \([a-z_]*\)(.*/\1/p' pagegen/*.py); do
    if [ "$(cat pagegen/*.py | grep -cw "$name")" = 1 ]; then
        sed -i "/^def $name(/,/^    return/d" pagegen/*.py
    fi
done
