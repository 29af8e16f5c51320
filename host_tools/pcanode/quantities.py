"""Numbers with units, as people type them: 10 kHz, 30s, 1h30m, 4k7, 3.3 V."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

from pcanode.errors import UserError

Units = Mapping[str, float]  # by lower-case spelling; "" is a bare number


def _units(bare: float, *rows: tuple[float, str]) -> dict[str, float]:
    return {"": 1.0} | {word: size / bare for size, words in rows for word in words.split()}


DAY = 86_400  # seconds
_TIMES = (
    (1e-6, "us µs μs"),
    (1e-3, "ms"),
    (1, "s sec secs second seconds"),
    (60, "m min mins minute minutes"),
    (3600, "h hr hrs hour hours"),
    (86400, "d day days"),
    (604800, "w week weeks"),
)
PLAIN = _units(1)
SECONDS = _units(1, *_TIMES)
MICROSECONDS = _units(1e-6, *_TIMES)
HERTZ = _units(1, (1, "hz sps /s"), (1e3, "k khz"), (1 / 60, "/min"), (1 / 3600, "/h"))
BUS_HERTZ = _units(1, (1, "hz baud"), (1e3, "k khz"), (1e6, "m mhz"))
VOLTS = _units(1, (1, "v"), (1e-3, "mv"))
OHMS = _units(1, (1, "r ω ohm ohms"), (1e3, "k kω kohm kohms"), (1e6, "m mω mohm meg"))
KELVIN = _units(1, (1, "k"))
BYTES = _units(1, (1, "b byte bytes"), (1024, "k kb kib"))

_TERM = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)([^\d.+-]*)")


def parse(value: object, units: Units = PLAIN) -> float:
    """A finite number in the unit of a bare one. The error's text follows the setting's name."""
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        return float(value)
    text = re.sub(r"(?<=\d)[\s_](?=\d{3}\b)", "", str(value).lower())  # as in 10 000
    text = re.sub(r"(?<!\d)\s|\s(?!\d)", "", text).replace("\N{MINUS SIGN}", "-")
    if re.search(r"[1-9]\d{0,2},\d{3}(?!\d)", text):
        raise UserError(f"is {value!r}, which can be read in two ways; write it without the comma")
    text = text.replace(",", ".")
    if re.fullmatch(r"0x[0-9a-f]{1,8}", text):
        return float(int(text, 16))
    if units is OHMS:
        text = re.sub(r"^(\d+)([rkm])(\d+)$", r"\1.\3\2", text)
    terms = _TERM.findall(text)
    is_whole_text = terms and "".join(map("".join, terms)) == text
    adds_up = len(terms) == 1 or (units is SECONDS and all(unit for _, unit in terms))
    if is_whole_text and adds_up and all(unit in units for _, unit in terms):
        total = sum(float(number) * units[unit] for number, unit in terms)
        if math.isfinite(total):
            return total
    examples = {size: unit for unit, size in reversed(list(units.items())) if unit}
    known = f", with no unit or one of {', '.join(reversed(examples.values()))}" if examples else ""
    raise UserError(f"must be a number{known}, not {value!r}")


def period_option(typed: str | None) -> float | None:
    """--rate, which takes a rate like "10 Hz" or a period like "10 min"."""
    if typed is None:
        return None
    for units in (HERTZ, SECONDS):
        with suppress(UserError):
            if (value := parse(typed, units)) > 0:
                return 1 / value if units is HERTZ else value
    raise UserError(f"--rate must be like 10Hz, or a period like 10min, not {typed!r}")


def seconds_option(option: str, typed: str | None) -> float:
    """A time on the command line; infinity if the option was left out."""
    try:
        seconds = math.inf if typed is None else parse(typed, SECONDS)
    except UserError as error:
        raise UserError(f"{option} {error}") from None
    if seconds <= 0:
        raise UserError(f"{option} must be above 0")
    return seconds


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    scales = ((172800, 86400, "days"), (7200, 3600, "h"), (120, 60, "min"), (1, 1, "s"))
    for least, size, unit in ((6.3e7, 31_557_600, "years"), *scales, (1e-3, 1e-3, "ms")):
        if seconds >= least:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us"


def rate(period: float, digits: int = 4) -> str:
    """The pace of samples this many seconds apart."""
    if period > 1:
        return f"a sample every {duration(period)}"
    return f"{float(f'{1 / period:.{digits}g}'):,g} Hz"


def byte_count(count: float) -> str:
    for size, unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if count >= 0.9995 * size:
            return f"{count / size:.3g} {unit}"
    return f"{count:.0f} bytes"


def samples_in_words(count: int, period: float | None) -> str:
    """A number of samples, with the time that they take if it is known."""
    return f"{count:,} samples" + (f" ({duration(count * period)})" if period else "")
