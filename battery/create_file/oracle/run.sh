test "$(tr -d " \r\n" < greeting.txt)" = pelican && exit
echo "greeting.txt does not hold just the word pelican."
exit 1
