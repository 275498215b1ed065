echo "The stage staging reads config/preview.ini, which overrides the default."
echo "PORT: 8417"
