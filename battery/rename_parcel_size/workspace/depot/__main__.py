import argparse

from . import labels, listing, pricing
from .packing import pack
from .parcel import read_parcels


def main():
    parser = argparse.ArgumentParser(prog="depot")
    parser.add_argument("command", choices=["list", "quote", "pack", "labels"])
    parser.add_argument("file")
    parser.add_argument("--sort", choices=listing.COLUMNS, default="id")
    args = parser.parse_args()
    parcels = read_parcels(args.file)
    if args.command == "list":
        print(listing.table(parcels, args.sort))
    elif args.command == "quote":
        for item in parcels:
            print(item.id, pricing.price_cents(item))
    elif args.command == "pack":
        for item in pack(parcels):
            print(f"pallet size={item.size} largest={item.largest().size:g} free={item.free:g}")
    else:
        for pallet in pack(parcels):
            for parcel in pallet.parcels:
                print(labels.render(parcel, pallet))


if __name__ == "__main__":
    main()
