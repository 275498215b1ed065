"""Reading several sorted sources as one, and choosing what to merge."""

import heapq


def newest(sources):
    """The latest entry of each key, in key order."""
    previous = None
    for entry in heapq.merge(*sources, key=lambda entry: (entry.key, -entry.seq)):
        if entry.key != previous:
            previous = entry.key
            yield entry


def survivors(segments, now):
    """What a merge of these segments has to keep."""
    entries = newest(segment.entries() for segment in segments)
    return [entry for entry in entries if entry.live(now)]


def cheapest_run(segments, limit):
    """The neighbours whose merge gets back to the limit for the least work, or None."""
    width = len(segments) - limit + 1
    if width < 2:
        return None

    def cost(start):
        return sum(segment.count for segment in segments[start : start + width])

    start = min(range(len(segments) - width + 1), key=cost)
    return start, start + width
