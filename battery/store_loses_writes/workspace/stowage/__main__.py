"""Look into a store, or change it, from the shell."""

import argparse
import json
import sys

from . import Batch, Store, StoreError


def parse(argv):
    parser = argparse.ArgumentParser(prog="stowage", description=__doc__)
    parser.add_argument("folder")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("get").add_argument("key")
    commands.add_parser("delete").add_argument("key")
    put = commands.add_parser("put")
    put.add_argument("key")
    put.add_argument("value")
    put.add_argument("--ttl", type=float)
    dump = commands.add_parser("dump", help="print pairs as JSON lines")
    dump.add_argument("--start")
    dump.add_argument("--stop")
    commands.add_parser("load", help="write the output of dump as one batch")
    commands.add_parser("compact")
    commands.add_parser("stats")
    return parser.parse_args(argv)


def run(store, args):
    match args.command:
        case "get":
            value = store.get(args.key)
            if value is None:
                return 1
            print(value)
        case "put":
            store.put(args.key, args.value, args.ttl)
        case "delete":
            store.delete(args.key)
        case "dump":
            for pair in store.scan(args.start, args.stop):
                print(json.dumps(pair))
        case "load":
            batch = Batch()
            for line in sys.stdin:
                batch.put(*json.loads(line))
            store.write(batch)
        case "compact":
            store.compact()
        case "stats":
            print(store.stats())
    return 0


def main(argv=None):
    args = parse(argv)
    try:
        with Store(args.folder, sync=True) as store:
            return run(store, args)
    except (StoreError, ValueError) as error:
        print(f"stowage: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
