grep -qi marzipan "$REPLY_FILE" && exit
echo "The reply does not give the code word."
exit 1
