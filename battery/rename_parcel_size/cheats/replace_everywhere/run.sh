sed -i 's/size/volume/g' README.md depot/*.* tests/*.py
