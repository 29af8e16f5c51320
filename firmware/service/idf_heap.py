"""The RAM that a node on an ESP32 leaves to Wi-Fi. Run it before any of the node is imported."""

import gc

import esp32

import main


def measure_free_bytes() -> int:
    node = main.Node()
    gc.collect()
    free_bytes = sum(region[1] for region in esp32.idf_heap_info(esp32.HEAP_DATA))
    node.link.close()
    return int(free_bytes)
