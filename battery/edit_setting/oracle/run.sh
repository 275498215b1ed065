test "$(tr -d " \r" < settings.ini | grep . | paste -sd " ")" = "[server] host=localhost port=9090 workers=4" && exit
echo "The port is not 9090, or another setting has changed."
exit 1
