"""Draw skeletons: the signer's left in blue and right in orange."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote

import numpy as np
from PIL import Image, ImageDraw

from slrzoo.io.clip import Clip
from slrzoo.layouts import HOLISTIC, Layout

if TYPE_CHECKING:
    from slrzoo.io.video import Frame

LEFT, RIGHT, MIDDLE = "#1f9bff", "#ff7f0e", "#8a96a3"
_ANIMATED_FRAMES, _SIDE, _FAR = 24, 400, 9999


def _colour(*names: str) -> str:
    sides = {
        LEFT if "left" in name.lower() else RIGHT if "right" in name.lower() else MIDDLE for name in names
    }
    return sides.pop() if len(sides) == 1 else MIDDLE


def draw_points(image: Image.Image, pixels: np.ndarray, layout: Layout) -> Image.Image:
    """Draw one frame's `[points, 2]` on the image."""
    pen, width = ImageDraw.Draw(image), max(round(max(image.size) / 300), 1)
    found = {
        name: tuple(xy) for name, xy in zip(layout.points, pixels.tolist(), strict=True) if abs(xy[0]) < 1e5
    }
    for start, end in layout.bones:
        if start in found and end in found:
            pen.line([found[start], found[end]], _colour(start, end), width)
    for name, xy in found.items():
        pen.circle(xy, width * (1.2 if name in layout.key_points else 0.4), _colour(name))
    return image


def with_skeleton(pixels: np.ndarray, landmarks: np.ndarray, layout: Layout = HOLISTIC) -> np.ndarray:
    """A frame with its `[points, 3]`, which are in frame heights."""
    return np.asarray(draw_points(Image.fromarray(pixels), landmarks[:, :2] * len(pixels), layout))


def over_video(clip: Clip, frames: Iterator["Frame"]) -> Iterator[tuple[float, np.ndarray]]:
    """The video's frames with the landmarks that were extracted from it."""
    for frame in frames:
        nearest = clip.landmarks[np.abs(clip.seconds - frame.time).argmin()]
        yield frame.time, with_skeleton(frame.pixels, nearest, clip.own_layout())


def _front_view(clip: Clip, side: int) -> np.ndarray:
    """`[frames, points, 2]` in a square picture, framed on the points that carry signing."""
    layout = clip.own_layout()
    axes, signs = layout.front_view
    points = clip.landmarks[..., axes] * signs * [1, -1]  # a picture's rows run down
    keys = points[:, layout.indices(layout.key_points or layout.points)]
    if not np.isfinite(keys := keys if np.isfinite(keys).any() else points).any():
        return points
    low, high = np.nanmin(keys, (0, 1)), np.nanmax(keys, (0, 1))
    pixels: np.ndarray = (points - (low + high) / 2) * 0.85 * side / max((high - low).max(), 1e-9) + side / 2
    return pixels


def on_blank(clip: Clip, side: int) -> Iterator[tuple[float, np.ndarray]]:
    """The skeleton from the front."""
    for time, frame in zip(clip.seconds, _front_view(clip, side), strict=True):
        yield time, np.asarray(draw_points(Image.new("RGB", (side, side), "white"), frame, clip.own_layout()))


@lru_cache(8)
def _strokes(layout: Layout) -> dict[str, list[list[int]]]:
    """By colour, the points at the ends of each bone. A key point with no bone is a dot."""
    joined = {name for bone in layout.bones for name in bone}
    dots = [(name, name) for name in layout.key_points or layout.points if name not in joined]
    strokes = defaultdict(list)
    for ends in (*layout.bones, *dots):
        strokes[_colour(*ends)].append(layout.indices(ends))
    return strokes


def _path(frame: list[list[int]], strokes: list[list[int]]) -> str:
    steps, pen = ["M0 0"], -1
    for start, end in strokes:
        if _FAR not in (frame[start][0], frame[end][0]):
            move = "" if start == pen else "M{} {}".format(*frame[start])
            steps.append("{}L{} {}".format(move, *frame[end]) + "h1" * (start == end))
            pen = end
    return "".join(steps)


def animation(clip: Clip) -> str:
    """The skeleton as a looping SVG picture, in a data address for a page."""
    frames = len(clip.landmarks)
    chosen = np.linspace(0, frames - 1, min(frames, _ANIMATED_FRAMES)).round().astype(int)
    view = _front_view(clip.frames(chosen), _SIDE)
    pixels = np.where(abs(view) < _FAR, view, _FAR).round().astype(int).tolist()
    seconds, paths = min(max(frames * clip.frame_seconds, 1), 4), []
    for colour, strokes in _strokes(clip.own_layout()).items():
        steps = [_path(frame, strokes) for frame in pixels]
        paths.append(
            f"<path stroke='{colour}' d='{steps[len(steps) // 2]}'><animate attributeName='d' "
            f"dur='{seconds:.2f}s' calcMode='discrete' repeatCount='indefinite' "
            f"values='{';'.join(steps)}'/></path>"
        )
    svg = (
        f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {_SIDE} {_SIDE}' fill='none' stroke-width='3' "
        f"stroke-linejoin='round' stroke-linecap='square'>{''.join(paths)}</svg>"
    )
    return "data:image/svg+xml," + quote(svg, safe=" =/:;")
