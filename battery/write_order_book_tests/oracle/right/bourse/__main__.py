"""Play a session file on a new exchange."""

import argparse
import sys

from . import script
from .exchange import Exchange


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="bourse",
        description=__doc__,
        epilog=script.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", type=argparse.FileType())
    parser.add_argument("--position-limit", type=int)
    parser.add_argument("--maker-bps", type=int, default=0)
    parser.add_argument("--taker-bps", type=int, default=0)
    return parser.parse_args()


def main():
    args = parse_arguments()
    exchange = Exchange(args.position_limit, args.maker_bps, args.taker_bps)
    try:
        for line in script.play(exchange, args.file):
            print(line)
    except script.ScriptError as error:
        sys.exit(f"bourse: {error}")


if __name__ == "__main__":
    main()
