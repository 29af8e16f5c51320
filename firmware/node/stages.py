"""The parts of a node that are built from its model, and replaced with it."""

from node.block import Block
from node.pipeline import Pipeline
from node.sources.calibration import Calibration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.sources import BaseSource


class Stages:
    def __init__(self, model: Any, settings: Any, source: BaseSource) -> None:
        """`model` and `settings` are the modules of those names, or have their attributes."""
        self.source = source
        # Thresholds allow for the converter's known errors. An untrained model has no basis.
        if model.BASIS and source.error_bounds:
            from node.alarms.error_bounds import raise_thresholds

            calibration = Calibration(model, settings.CHANNELS, Block(len(model.MEAN), 0))
            raise_thresholds(model, calibration, source.error_bounds)
        self.pipeline = Pipeline(model, settings.ENGINE, **settings.FRAMES)
        self.calibration = Calibration(model, settings.CHANNELS, self.pipeline.block)


class ModelChange(Exception):  # noqa: N818
    """Raised between two samples, to go on with `stages`, or with a restart if that is None."""

    def __init__(self, stages: Stages | None) -> None:
        self.stages = stages
