"""Divides an ESP32's RAM between Python and ESP-IDF, before the node's modules load.

Wi-Fi, threads, TLS and native code allocate from ESP-IDF's heap. Python's heap takes from that too
when it is full: as much as it has already, or else the largest free block, which leaves them none.
"""

import _thread
import gc
import sys
from time import sleep_ms

import esp32
from micropython import const

_NATIVE_CODE_BYTES = const(29_000)  # of a node without the accelerator
_MIN_GROWTH_BYTES = const(4096)
_FILL_BYTES = const(512)


def reserve_memory(connection_bytes: int) -> object:
    """Size Python's heap so that the node's native code fits, and `connection_bytes` stay free.

    Wi-Fi is initialised first, unless `connection_bytes` is 0. Return None if RAM is ample.
    Otherwise keep the result while the node loads, or the collector releases the added heap.
    """
    delattr(sys.modules["node"], "esp32_heap")  # this code runs once, so let it be collected
    del sys.modules["node.esp32_heap"]
    if connection_bytes:
        import network

        network.WLAN(network.STA_IF)
    data, code = esp32.idf_heap_info(esp32.HEAP_DATA), esp32.idf_heap_info(esp32.HEAP_EXEC)
    code_only_bytes = sum(region[1] for region in code if region not in data)
    reserved_bytes = connection_bytes + max(_NATIVE_CODE_BYTES - code_only_bytes, _MIN_GROWTH_BYTES)
    growth_bytes = _get_largest_block() - reserved_bytes
    heap_bytes = gc.mem_alloc() + gc.mem_free() - _get_largest_block()  # mem_free counts that block
    if not _MIN_GROWTH_BYTES < growth_bytes < 2 * heap_bytes:
        return None
    # A waiting thread's stack holds the reserve, while the heap is filled until it takes the rest.
    lock, filling, anchors = _thread.allocate_lock(), [], []
    with lock:
        _thread.stack_size(reserved_bytes)
        _thread.start_new_thread(lock.acquire, ())
        _thread.stack_size(0)
        while growth_bytes > _MIN_GROWTH_BYTES:
            free_bytes = _get_free_bytes()
            while _get_free_bytes() > free_bytes - _MIN_GROWTH_BYTES:
                filling.append(bytes(_FILL_BYTES))
            growth_bytes -= free_bytes - _get_free_bytes()
            anchors.append(bytes(_FILL_BYTES))  # only the added part has room for it
    filling.clear()
    gc.collect()
    while _get_largest_block() < reserved_bytes - _MIN_GROWTH_BYTES:
        sleep_ms(1)  # the idle task frees the stack
    return anchors


def _get_largest_block() -> int:
    return int(max(region[2] for region in esp32.idf_heap_info(esp32.HEAP_DATA)))


def _get_free_bytes() -> int:
    return int(sum(region[1] for region in esp32.idf_heap_info(esp32.HEAP_DATA)))
