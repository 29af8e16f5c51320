"""The node's stages. Start with pca.py, or with main.py beside this folder."""

import sys

# The viper kernels are written for a 32-bit processor that MicroPython has a compiler for.
_HAS_VIPER = sys.maxsize < 1 << 31 and getattr(sys.implementation, "_mpy", 0) >> 10

if not _HAS_VIPER:
    from node.hosted import without_viper

    __path__ = without_viper(__path__)  # type: ignore[arg-type, assignment]


def require_compiler() -> None:
    """Compilers before 1.28 get viper code wrong. .mpy files from `pcanode deploy` need none."""
    if _HAS_VIPER and __file__.endswith(".py") and sys.implementation.version[:2] < (1, 28):
        raise RuntimeError("flash MicroPython 1.28 or later, or install with `pcanode deploy`")
