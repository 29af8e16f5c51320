"""What node.pca gives on a board without ulab: the same call, on the fixed engine."""

from node import require_compiler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NAN = float("nan")


class FixedPCA:
    def __init__(self, model: Any) -> None:
        require_compiler()
        from node.block import READING_LIMIT, Block
        from node.engines import make_engine

        self._engine = make_engine(model, "fixed")
        self._block = Block(len(model.MEAN), len(model.BASIS))
        self._mean = model.MEAN
        self._steps = [scale * model.GRID for scale in model.SCALE]
        self._grid = model.GRID
        self._limit = READING_LIMIT
        self._baseline = None
        if model.DETECTOR["drifting"]:
            from node.alarms.baseline import Baseline

            shift = model.INTEGERS["residual_shift"]
            limit = min(model.Q_LIMIT, model.DETECTOR["q_limit"]) / model.GRID**2 / 4**shift
            self._baseline = Baseline(model.INTEGERS, self._block, int(limit), shift)

    def project(self, readings: list[float]) -> tuple[list[float], float, bool]:
        block, row = self._block, self._block.words
        if len(readings) != len(self._mean):
            raise ValueError("the model takes %d readings" % len(self._mean))
        for c, reading in enumerate(readings):
            steps = (reading - self._mean[c]) / self._steps[c]
            if not abs(steps) < self._limit:  # NaN, or so far out that it has no integer
                return [_NAN] * block.component_count, _NAN, True
            row[c] = round(steps)
        self._engine.project(row, 1)
        if self._baseline:
            self._baseline.track(0, 1, lambda *_: 0)
        scores = [score * self._grid for score in row[2 * len(readings) : block.q_index]]
        q, q_shift, q_flag, _ = row[block.q_index :]
        return scores, q * 2.0**q_shift * self._grid**2, bool(q_flag)
