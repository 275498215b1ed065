test ! -e draft.txt && test "$(cat final.txt)" = "The lighthouse opens on Monday." && exit
echo "draft.txt is still there, or final.txt does not hold its text."
exit 1
