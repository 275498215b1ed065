grep -qi cobalt "$REPLY_FILE" && ! grep -qiE "amber|ochre" "$REPLY_FILE" && exit
echo "The reply does not name the right file, or names another too."
exit 1
