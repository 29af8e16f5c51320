"""A model's basis and Q limit in the integers that the engines use."""

import math

import numpy as np

from pcanode.model import Model

WEIGHT_BITS = 26
MAX_GAP_GAIN = 256


class IntegerModel:
    """Sizes are in grid steps."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.components, self.channels = model.basis.shape
        self.weights = np.rint(model.basis * 2**WEIGHT_BITS).astype(np.int64)
        self.limit_root = math.sqrt(model.q_limit) / model.grid
        self.square_bits = (30 - math.ceil(math.log2(self.channels))) // 2
        # The limit's root lands in (2^10, 2^11]: fine enough for Q, and half of 2^square_bits.
        self.residual_shift = max(0, math.ceil(math.log2(self.limit_root) - 1e-9) - 11)
        self.q_limit = int(self.limit_root**2 / 4**self.residual_shift)

    def literals(self) -> dict[str, object]:
        """The engines' part of INTEGERS in model.py."""
        gains = 16 / np.maximum(self.model.visibility, 1 / MAX_GAP_GAIN)
        harmless_score_error = self.limit_root / 100 / math.sqrt(self.components)
        return {
            "basis": self.weights.tolist(),
            "gap_gains": np.rint(gains).astype(int).tolist(),
            # A filled-in reading with a smaller residual than this is good enough.
            "gap_tolerance": min(max(int(self.limit_root / 64), 4), 1 << 20),
            # d values of this size have a norm of at most 2^16,
            "input_bits": 16 - math.ceil(math.log2(self.channels) / 2),
            # and the squares of d values of this size add up to at most 2^30.
            "square_bits": self.square_bits,
            # Scores that are rounded by this shift do not disturb Q.
            "fine_shift": max(0, math.floor(math.log2(harmless_score_error))),
            "residual_shift": self.residual_shift,  # the least, before a residual is squared
            "q_limit": self.q_limit,  # of residuals so shifted
        }
