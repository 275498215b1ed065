"""Print a CSV file with its formulas worked out: python3 recalc.py budget.csv"""

import csv
import sys

from formulas import Cell, Sheet


def content_of(field):
    try:
        return float(field)
    except ValueError:
        return field or None


def main(path):
    sheet = Sheet()
    with open(path, newline="", encoding="utf-8") as file:
        for row, fields in enumerate(csv.reader(file), 1):
            for column, field in enumerate(fields, 1):
                sheet.set(Cell(column, row).name, content_of(field))
    csv.writer(sys.stdout, lineterminator="\n").writerows(sheet.to_rows())


if __name__ == "__main__":
    main(sys.argv[1])
