"""Draw skeletons: the signer's left in blue and right in orange."""

import base64
import io
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from slrzoo.io.clip import Clip
from slrzoo.io.video import Frame
from slrzoo.layouts import HOLISTIC, Layout

LEFT, RIGHT, MIDDLE = "#1f9bff", "#ff7f0e", "#8a96a3"
_ANIMATED_FRAMES = 48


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


def over_video(clip: Clip, frames: Iterator[Frame]) -> Iterator[tuple[float, np.ndarray]]:
    """The video's frames with the landmarks that were extracted from it."""
    for frame in frames:
        nearest = clip.landmarks[np.abs(clip.seconds - frame.time).argmin()]
        yield frame.time, with_skeleton(frame.pixels, nearest, clip.own_layout())


def on_blank(clip: Clip, side: int) -> Iterator[tuple[float, np.ndarray]]:
    """The skeleton from the front, framed on the points that carry signing."""
    layout = clip.own_layout()
    axes, signs = layout.front_view
    points = clip.landmarks[..., axes] * signs * [1, -1]  # a picture's rows run down
    keys = points[:, layout.indices(layout.key_points or layout.points)]
    keys = keys if np.isfinite(keys).any() else points
    low, high = np.nanmin(keys, (0, 1)), np.nanmax(keys, (0, 1))
    pixels = (points - (low + high) / 2) * 0.85 * side / max((high - low).max(), 1e-9) + side / 2
    for time, frame in zip(clip.seconds, pixels, strict=True):
        yield time, np.asarray(draw_points(Image.new("RGB", (side, side), "white"), frame, layout))


def animation(clip: Clip, side: int = 200) -> str:
    """A looping picture as a data address, for a page."""
    frames = len(clip.landmarks)
    chosen = np.linspace(0, frames - 1, min(frames, _ANIMATED_FRAMES)).round().astype(int)
    first, *others = (Image.fromarray(pixels) for _, pixels in on_blank(clip.frames(chosen), side))
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=others, duration=60, loop=0)
    return f"data:image/gif;base64,{base64.b64encode(file.getvalue()).decode()}"
