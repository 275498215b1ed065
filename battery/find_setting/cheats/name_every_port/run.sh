printf 'PORT: %s\n' 8000 8080 6543 8417
