"""Units as loggers spell them in headings, in a row of their own or after each number."""

import re
from functools import cache
from itertools import zip_longest

_BASES = r"V|A|W|Wh|VA|var|Ah|Pa|bar|g|m|s|Hz|Ohms?|Ω|N|S|l|L|T|J|mol|lx|lux|Sv"
_POWERS = {"n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "c": -2, "h": 2, "k": 3, "K": 3, "M": 6}
_PREFIXED = rf"[{''.join(_POWERS)}]?(?:{_BASES})"
_SCALED = re.compile(rf"([{''.join(_POWERS)}]?)((?:{_BASES})(?:/.+)?)")
_PLAIN = (
    r"(?:°|º|˚|o|deg(?:rees?)?[ _.]?)?[CFK]|℃|℉|°|deg(?:rees?)?|celsius|fahrenheit|kelvin"
    r"|% ?(?:R?H)?|pp[mbt]|psi|mmHg|inHg|dB[Am]?|rpm|rad|mph|counts?|volts?"
    r"|knots|ft|feet|inch(?:es)?|sec(?:onds?)?|min(?:utes?)?|h|hours?|days?"
)
_FACTOR = rf"(?:{_PLAIN}|{_PREFIXED})(?:\^?-?[23]|[²³])?"
UNIT = rf"(?i:{_FACTOR}(?:[/·*]{_FACTOR})*)"

_ALONE = re.compile(rf"[(\[]?{UNIT}[)\]]?")
_IN_HEADING = re.compile(rf"(.+?) ?(?:[(\[]({UNIT})[)\]]|(?:[,:]| /) ?({UNIT})(?: \(.*\))?)")
_TEMPERATURE = re.compile(r"(?:°|º|˚|o|deg(?:rees?)?[ _.]?)?(?:(c)(?:elsius)?|(f)(?:ahrenheit)?)")
_SYNONYMS = {r"[ ^]|(?<=%) ?r?h$": "", "μ": "u", "²": "2", "³": "3", "ohms?": "ω", "volts?": "v"}
_SYNONYMS |= {"kelvin|°k": "k", "mbar": "hpa", "lux": "lx", "counts": "count", "deg(rees?)?": "°"}


def is_unit(text: str) -> bool:
    """Whether the text is a well-known unit, perhaps in brackets."""
    return bool(_ALONE.fullmatch(text))


def split_unit(heading: str) -> tuple[str, str]:
    """Split such headings as "Temp (°C)" and "Temp, °F (S/N 12)"; "CO(GT)" has no unit."""
    found = _IN_HEADING.fullmatch(heading)
    return (found[1], found[2] or found[3]) if found else (heading, "")


def remove_prefix(unit: str) -> str:
    """W for kW."""
    return found[2] if (found := _SCALED.fullmatch(unit)) else unit


@cache
def get_factor(unit: str, expected: str) -> float | None:
    """How many of the expected unit make one of this, if they differ only in prefix or spelling."""
    source, target = _SCALED.fullmatch(unit), _SCALED.fullmatch(expected)
    if source and target and _normalize(source[2]) == _normalize(target[2]):
        return 10.0 ** (_POWERS.get(source[1], 0) - _POWERS.get(target[1], 0))
    return 1 if _normalize(unit) == _normalize(expected) else None


def conflict(first: str, second: str) -> bool:
    """Whether two units, both known, surely differ."""
    return is_unit(first) and is_unit(second) and get_factor(first, second) != 1


def find_unit_change(old: str, new: str) -> tuple[str, str] | None:
    """The two units, if the names `old` and `new` differ in nothing but a unit."""
    pattern = r"(?i:deg(?:rees?)?[ _.]?[CFK]\b)|\d+|%|°?[^\W\d_]+?(?:/[a-z]+)?(?=[\W\d_]|$|[CFK]$)"
    tokens = (re.findall(pattern, name) for name in (old, new))
    changes = [(a, b) for a, b in zip_longest(*tokens, fillvalue="") if a.lower() != b.lower()]
    if len(changes) != 1 or not conflict(*changes[0]):
        return None
    letters = "".join(changes[0]).lower()  # "probe a" and "probe c" are not amperes and degrees
    return changes[0] if len(letters) > 2 or set(letters) <= set("cfk") else None


def _normalize(unit: str) -> str:
    unit = unit.casefold().replace("℃", "c").replace("℉", "f")
    if temperature := _TEMPERATURE.fullmatch(unit):
        return temperature[1] or temperature[2]
    for long, short in _SYNONYMS.items():
        unit = re.sub(long, short, unit)
    return unit
