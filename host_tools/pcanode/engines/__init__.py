"""What the host prepares for the node's engines: integers, and an optional accelerator."""

from pcanode.engines.unroll import accelerator

__all__ = ["ENGINES", "accelerator"]

ENGINES = ("fixed", "ulab")
