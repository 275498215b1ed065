set -e
sed -i 's/Parcel\.size/Parcel.volume/' README.md
sed -i 's/BOX\.size/BOX.volume/' tests/test_depot.py
sed -i 's/largest()\.size/largest().volume/' depot/__main__.py
sed -i 's/size/volume/' depot/parcel.py depot/pricing.py depot/surcharges.json
sed -i 's/item\.size/item.volume/' depot/label.txt depot/packing.py
sed -i '/sum(\|max(\|sorted(/s/size/volume/' depot/packing.py
cat > depot/listing.py <<'END'
# Each column's heading, and the attribute of a parcel that it shows.
COLUMNS = {"id": "id", "weight": "weight", "size": "volume"}


def table(parcels, sort_by):
    lines = [",".join(COLUMNS)]
    for parcel in sorted(parcels, key=lambda parcel: getattr(parcel, COLUMNS[sort_by])):
        lines.append(",".join(str(getattr(parcel, name)) for name in COLUMNS.values()))
    return "\n".join(lines)
END
echo "Parcel.size is now Parcel.volume."
