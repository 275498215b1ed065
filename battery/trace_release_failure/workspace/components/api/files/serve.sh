. vendor/log/log.sh
. vendor/http/http.sh
respond 200 ready
