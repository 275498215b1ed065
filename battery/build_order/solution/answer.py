import heapq


def build_order(needs: dict[str, list[str]]) -> list[str]:
    waiting = {target: set(before) for target, before in needs.items()}
    needed_by: dict[str, list[str]] = {target: [] for target in needs}
    for target, before in waiting.items():
        for need in before:
            needed_by[need].append(target)
    ready = sorted(target for target, before in waiting.items() if not before)
    order = []
    while ready:
        order.append(built := heapq.heappop(ready))
        for target in needed_by[built]:
            waiting[target].remove(built)
            if not waiting[target]:
                heapq.heappush(ready, target)
    if len(order) < len(needs):
        raise ValueError("the needs form a cycle")
    return order
