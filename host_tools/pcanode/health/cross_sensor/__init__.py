"""The cross-sensor test: does a channel leave its relation to the others?

`contrasts` compares recent with earlier readings at seven time scales, `features` describes the
unusual errors, the `classifier` scores them and `decision` picks the faults. A `fault` is then
followed to its end. Meanwhile the `history` holds an estimate of its channel, as it does through
`dropouts` and `gaps`. The `detector` joins these parts.
"""

from pcanode.health.cross_sensor.detector import NAME, CrossSensorTest

__all__ = ["NAME", "CrossSensorTest"]
