echo "PORT: 8000"
