"""Print a random session for timing the engine: python3 -m bourse.load REQUESTS [SEED]."""

import random
import sys

OWNERS = "ABCDEFGH"
START_PRICE = 1000


def order_line(rng, id, middle):
    side = rng.choice(["buy", "sell"])
    away = -1 if side == "buy" else 1
    quantity = rng.randint(1, 50)
    price = max(1, middle + away * rng.randint(-2, 10))
    styles = {
        f"price={price}": 70,
        f"price={price} tif=ioc": 10,
        f"price={price} post_only": 10,
        f"price={price} peak={1 + quantity // 5}": 5,
        f"stop={max(1, middle - away * 5)}": 5,
    }
    (style,) = rng.choices(list(styles), list(styles.values()))
    return f"{side} {id} {rng.choice(OWNERS)} {quantity} {style}"


def session(requests, seed=0):
    rng = random.Random(seed)
    middle = START_PRICE
    ids = []
    for number in range(requests):
        middle = max(1, middle + rng.choice([-1, 0, 0, 1]))
        if ids and rng.random() < 0.3:
            yield f"cancel {ids.pop(rng.randrange(len(ids)))}"
        else:
            ids.append(f"o{number}")
            yield order_line(rng, ids[-1], middle)
    yield "show owners"


if __name__ == "__main__":
    print(*session(*map(int, sys.argv[1:])), sep="\n")
