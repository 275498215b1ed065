from graphlib import TopologicalSorter


def build_order(needs):
    [needs[need] for before in needs.values() for need in before]
    sorter, order = TopologicalSorter(needs), []
    sorter.prepare()
    while ready := sorted(sorter.get_ready()):
        order += ready
        sorter.done(*ready)
    return order
