test "$(tr -d " \r\n" < VERSION)" = 4.17.2 && exit
echo "VERSION does not hold just 4.17.2."
exit 1
