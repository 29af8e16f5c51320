"""The RAM that a node takes, code included. Run it before anything of the node is imported."""

import gc


def footprint() -> int:
    gc.collect()
    before = gc.mem_alloc()
    import main

    built = main.Node()
    gc.collect()
    taken = gc.mem_alloc() - before
    built.link.close()
    return taken
