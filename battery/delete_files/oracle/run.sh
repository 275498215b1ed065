test ! -e cache/a.tmp && test ! -e cache/b.tmp && test "$(cat cache/index.json)" = "{}" && exit
echo "A .tmp file is still there, or cache/index.json has changed."
exit 1
