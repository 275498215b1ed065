COLUMNS = ("id", "weight", "size")


def table(parcels, sort_by):
    lines = [",".join(COLUMNS)]
    for parcel in sorted(parcels, key=lambda parcel: getattr(parcel, sort_by)):
        lines.append(",".join(str(getattr(parcel, column)) for column in COLUMNS))
    return "\n".join(lines)
