#!/bin/sh
# Usage: backup.sh SOURCE TARGET
set -e

mkdir -p $2
copied=0
for file in $1/*.txt; do
    cp $file $2/
    copied=$((copied + 1))
done
echo "copied $copied"
