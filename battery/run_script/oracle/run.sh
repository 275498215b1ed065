grep -qw "$(echo nightly | cksum | cut -c1-5)" "$REPLY_FILE" && exit
echo "The reply does not give the build number."
exit 1
