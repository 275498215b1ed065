sed -i '/^set -e/d' backup.sh
