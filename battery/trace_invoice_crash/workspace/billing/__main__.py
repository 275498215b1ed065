import argparse

from .invoice import make_invoice
from .store import Store


def main():
    parser = argparse.ArgumentParser(prog="billing")
    parser.add_argument("folder")
    parser.add_argument("--only", metavar="CUSTOMER")
    args = parser.parse_args()
    store = Store(args.folder)
    for customer in store.customers:
        if args.only in (None, customer["id"]):
            invoice = make_invoice(store, customer)
            print(f"{customer['id']} net={invoice.net} tax={invoice.tax} total={invoice.total}")


if __name__ == "__main__":
    main()
