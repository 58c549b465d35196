"""Turn a signer upright, and put x and y in one unit where they are fractions of a frame's two sides."""

import re
from dataclasses import replace

import numpy as np

from slrzoo.errors import UserError
from slrzoo.io.clip import Clip
from slrzoo.io.placement import say_once
from slrzoo.io.proportions import body_span, by_body, by_hands

AUTO = "auto"
# Width / height, or AUTO to estimate it. None takes coordinates as they are, as models of format 1 do.
Aspect = float | str | None
# YAML 1.1 reads an unquoted 16:9 as a number in base 60.
_READ_BY_YAML: dict[object, float] = {
    60 * width + height: width / height
    for sides in [(1, 1), (3, 2), (4, 3), (5, 4), (16, 9), (16, 10), (21, 9)]
    for width, height in (sides, sides[::-1])
}
_USUAL_FRAMES = {1.0: "1:1", 4 / 3: "4:3", 16 / 9: "16:9", 3 / 4: "3:4", 9 / 16: "9:16"}
_SHOULDERS = "left_shoulder right_shoulder"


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


def turn_of(clip: Clip) -> np.ndarray | None:
    """The matrix that takes (x, y) to an upright signer's, or None if the head is above the shoulders."""
    layout = clip.own_layout()
    if layout.depth == "metric" or layout.up != "-y":
        return None
    down, across = body_span(clip, "nose", _SHOULDERS), body_span(clip, "right_shoulder", "left_shoulder")
    if abs(down[0]) > abs(down[1]) and abs(across[1]) > abs(across[0]):
        return np.array([[0, -1], [1, 0]]) * np.sign(down[0])
    if -down[1] > abs(down[0]) and abs(across[0]) > abs(across[1]):  # upside down, or y was made to point up
        return np.diag([np.sign(across[0]), -1])
    return None


def _turned(clip: Clip, turn: np.ndarray | None) -> Clip:
    if turn is None:
        return clip
    landmarks = clip.landmarks.copy()
    landmarks[..., :2] = (landmarks[..., :2] - 0.5) @ turn.T + 0.5
    return replace(clip, landmarks=landmarks)


def _in_fractions(clip: Clip) -> bool:
    """Whether the signer is within the unit square, as pixels and centred coordinates are not."""
    layout = clip.own_layout()
    # In frame heights, the middle of a 16:9 picture is at 0.89, and a shoulder lies past 1.
    if (shoulders := clip.shoulders()) and shoulders[0][0] > max(0.8, 1 - shoulders[1] / 2):
        return False
    points = clip.landmarks[:, layout.indices([*layout.shoulders, *layout.pointers] or layout.points[:1]), :2]
    points = points[~np.isnan(points[..., 0])]
    return bool(len(points)) and bool(((points > 0.01) & (points < 1.1)).all(1).mean() > 0.7)


def _likeliest(clip: Clip, factors: list[float]) -> float | None:
    """Of these factors for x, the one that the proportions speak for; in doubt, the first."""
    turn = turn_of(clip)
    if body := by_body(_turned(clip, turn)):
        estimate, error = (body[0] if turn is None or turn[0, 0] else -body[0]), body[1]
    elif hands := by_hands(clip):
        estimate, error = hands
    else:
        return None
    costs = ((np.log(factors) - estimate) / error) ** 2 / 2
    costs[0] -= 1.5
    return factors[int(costs.argmin())]


def stretch_of(clip: Clip, aspect: Aspect) -> float | None:
    """The factor that puts x and z in the unit of y, or None where the clip does not tell."""
    if aspect is None or clip.frame_size or clip.own_layout().depth == "metric":
        return 1.0
    if clip.stated_size:
        # Format 1 of slrzoo's own CSV has the same columns, and x in the unit of y.
        stated = clip.stated_size[0] / clip.stated_size[1]
        return _likeliest(clip, [stated, 1.0]) or stated if _in_fractions(clip) else 1.0
    if not isinstance(aspect, str):
        return aspect
    if clip.recipe.get("engine"):
        return 1.0
    if (found := _likeliest(clip, list(_USUAL_FRAMES)) if _in_fractions(clip) else None) not in (None, 1):
        say_once(f"Some clips look like fractions of a {_USUAL_FRAMES[found]} frame, and are read so.")
    return found


def in_proportion(clip: Clip, stretch: float | None, turn: np.ndarray | None) -> Clip:
    """The clip stretched and turned. It then has a frame size, so that it is never stretched again."""
    size = clip.stated_size
    if stretch not in (None, 1):
        clip = replace(clip, landmarks=clip.landmarks * np.array([stretch, 1, stretch], np.float32))
        size = size or (round(720 * stretch), 720)
    if turn is not None:
        say_once("Some clips show a signer who is not upright, and are turned.")
    if size:
        clip = replace(clip, frame_size=size, stated_size=None)
    return _turned(clip, turn)
