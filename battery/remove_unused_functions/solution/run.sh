set -e
# drop FILE NAME...: removes each function, up to the next line that is indented no deeper.
drop() {
    python3 - "$@" <<'END'
import re, sys
path, *names = sys.argv[1:]
with open(path) as file:
    source = file.read()
for name in names:
    source = re.sub(rf"(?m)^( *)def {name}\(.*\n(\1 .*\n|\n)*", "", source)
with open(path, "w") as file:
    file.write(source.rstrip() + "\n")
END
}
rm pagegen/feeds.py
drop pagegen/__main__.py feed
drop pagegen/posts.py parse_list parse_item
drop pagegen/markup.py _link
drop pagegen/layout.py fields_used
drop pagegen/filters.py short_date_filter
drop pagegen/dates.py short_form timestamp
drop pagegen/text.py escape word_count
drop tests/test_text.py test_word_count
drop tests/test_layout.py test_fields_used
sed -i 's/, word_count//' tests/test_text.py
sed -i '/# .*\(parse_list\|_link\)/d' pagegen/posts.py pagegen/markup.py
echo "Removed twelve functions and the module feeds.py."
