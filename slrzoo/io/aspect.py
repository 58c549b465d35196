"""Put x and y in one unit, where they are fractions of a frame's width and of its height."""

import re

from slrzoo.errors import UserError

AUTO = "auto"
# Width / height, or AUTO to estimate it. None takes coordinates as they are, as models of format 1 do.
Aspect = float | str | None
# YAML 1.1 reads an unquoted 16:9 as a number in base 60.
_READ_BY_YAML: dict[object, float] = {
    60 * width + height: width / height
    for sides in [(1, 1), (3, 2), (4, 3), (5, 4), (16, 9), (16, 10), (21, 9)]
    for width, height in (sides, sides[::-1])
}


def parse_aspect(value: Aspect, name: str = "aspect") -> Aspect:
    """An aspect from `1.78`, `16:9`, `16/9`, `1280x720` or `auto`. The message calls it `name`."""
    if value is None or value == AUTO:
        return value
    number = r"\s*(\d*\.?\d+)\s*"
    match = re.fullmatch(f"{number}(?:[:/x×]{number})?", str(value).lower())
    if match and (height := float(match[2] or 1)) and 0.1 <= (aspect := float(match[1]) / height) <= 10:
        return aspect
    if value in _READ_BY_YAML:
        return _READ_BY_YAML[value]
    raise UserError(
        f"`{name}` must be the frame's width / height, such as 16:9 or 1.78 (from 0.1 to 10), or {AUTO}; "
        f"not {value}."
    )
