"""Median milliseconds for a 30 kB request. Usage: round_trips.py URL MODEL DIALECT..."""

import json
import statistics
import sys
import time
from http.client import HTTPConnection

url, model, *dialects = sys.argv[1:]
chunks = int(model.partition("-")[2])
HEADERS = {"Content-Type": "application/json", "Authorization": "Bearer sk-loopback-benchmark-only"}
ROUTES = {
    "chat": ("/v1/chat/completions", "messages"),
    "messages": ("/v1/messages", "messages"),
    "responses": ("/v1/responses", "input"),
    "ollama": ("/api/chat", "messages"),
}


def round_trip(connection, dialect, number):
    path, key = ROUTES[dialect]
    text = f"{dialect} {number} " + "lorem ipsum dolor sit amet, se" * 1000
    body = {"model": model, key: [{"role": "user", "content": text}], "stream": chunks > 1}
    data = json.dumps(body | {"max_tokens": 4096}).encode()
    start = time.perf_counter()
    connection.request("POST", path, data, HEADERS)
    reply = connection.getresponse().read()
    took = time.perf_counter() - start
    assert f"w{chunks - 1} ".encode() in reply, reply
    return 1000 * took


def median(dialect):
    connection = HTTPConnection(url.removeprefix("http://"))
    times = [round_trip(connection, dialect, n) for n in range(50 if chunks > 1 else 210)]
    return statistics.median(times[10:])


print(json.dumps({dialect: median(dialect) for dialect in dialects}))
