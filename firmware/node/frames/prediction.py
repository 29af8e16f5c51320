"""Predicts each row's level just as the decoder will, and finds the correction that it needs."""

from array import array

import micropython
from micropython import const

from node.block import Q_FLAG

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.block import Block
    from node.schema import Coding

WEIGHT_BITS = const(14)
_LOW_BITS = const((1 << WEIGHT_BITS) - 1)
PREDICTION_LIMIT = const(129 << 20)  # beyond every level that is within tolerance of a reading
_MISSING = const(-(1 << 29))
_READING_LIMIT = const((1 << 27) - 1)

# A table of rules starts with:
_SAMPLE_BYTES = const(0)  # in the block
_CHANGE_MASK = const(1)  # 0 for a frame's first sample, whose levels have no change; else -1
_RULES = const(2)
# It has a rule for each row, which docs/wire-format.md explains, and ends in a 0. A rule is a 1,
# then its terms:
_COEFFICIENT = const(0)
_FEATURE = const(1)  # its offset in bytes
# and then, after a coefficient of 0:
_SOURCE = const(1)  # the index of its value among the sample's words
_SHIFT = const(2)
_CARRY = const(3)
_HALF = const(4)
_FIRST = const(5)
_STEP = const(6)  # 2 * half + 1
_TAIL_BYTES = const(28)

# The features of a row:
_LEVEL = const(0)
_CHANGE = const(1)


def pack_rules(coding: Coding, block: Block, is_first: bool) -> array[int]:
    """Return the table for a frame's first sample, or for its later ones."""
    rules = coding["first_rules"] if is_first else coding["later_rules"]
    first_score = 2 * block.channel_count
    scores = list(range(first_score, first_score + coding["scores"]))
    sources = [block.q_index + Q_FLAG] + scores + coding["order"]
    table = array("i", (4 * block.row_words, 0 if is_first else -1))
    for source, shift, rule in zip(sources, coding["shifts"], rules):
        words = [1]
        for index in range(3, len(rule), 2):
            field, row = divmod(rule[index], len(rules))  # the model lists levels, then changes
            words += [rule[index + 1], 8 * row + 4 * field]
        table.extend(array("i", words + [0, source, shift] + rule[:3] + [2 * rule[1] + 1]))
    table.extend(array("i", [0]))
    return table


@micropython.viper
def find_corrections(
    term: ptr32, feature: ptr32, values: ptr32, symbol: ptr32, start: int, count: int
) -> object:
    """Bring each level within tolerance of its value, for `count` samples from `start`.

    Later rows depend on the levels before them. Each correction goes to the first of the two
    words of its symbol.
    """
    table = term
    features = feature
    change_mask = table[_CHANGE_MASK]
    values = ptr32(uint(values) + start * table[_SAMPLE_BYTES])
    while count:
        term = ptr32(uint(table) + 4 * _RULES)
        feature = features
        while term[0]:
            level = 0
            low = 1 << (WEIGHT_BITS - 1)
            term = ptr32(uint(term) + 4)
            while term[_COEFFICIENT]:
                # In two parts, so that with coefficients that add up to 6 nothing overflows.
                value = ptr32(uint(features) + term[_FEATURE])[0]
                level = (value >> WEIGHT_BITS) * term[_COEFFICIENT] + level
                low = (value & _LOW_BITS) * term[_COEFFICIENT] + low
                term = ptr32(uint(term) + 8)
            level = feature[_LEVEL] * term[_CARRY] + (low >> WEIGHT_BITS) + level
            value = values[term[_SOURCE]]
            # -1 unless the value is missing or off the scale, and then 0
            is_known = ((value >> 31) | 1) * value - _READING_LIMIT >> 31
            excess = (value >> term[_SHIFT]) - level + term[_HALF]
            if ((excess - term[_STEP]) ^ excess) >> 31 & is_known:  # within the tolerance
                symbol[0] = 0
            else:
                if ((level >> 31) ^ level) >= PREDICTION_LIMIT:
                    level = PREDICTION_LIMIT * ((level >> 31) | 1)
                if not is_known:
                    symbol[0] = _MISSING
                else:
                    error = (value >> term[_SHIFT]) - level
                    sign = (error >> 31) | 1
                    steps = error * sign - term[_FIRST] + term[_HALF]
                    steps = 0 if (steps - term[_STEP]) >> 31 else steps // term[_STEP]
                    level = (steps * term[_STEP] + term[_FIRST]) * sign + level
                    symbol[0] = (steps + 1) * sign
            term = ptr32(uint(term) + _TAIL_BYTES)
            feature[_CHANGE] = (level - feature[_LEVEL]) & change_mask
            feature[_LEVEL] = level
            feature = ptr32(uint(feature) + 8)
            symbol = ptr32(uint(symbol) + 8)
        values = ptr32(uint(values) + table[_SAMPLE_BYTES])
        count -= 1
