"""Draw what the `hand_shape` stream reads from a video."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image, ImageDraw

from slrzoo.extract.hand_shape import Analysis

COLOURS = {"orb": "#ffe119", "akaze": "#42d4f4", "sift": "#f032e6", "brisk": "#3cff4b"}
_PANEL, _TRAIL = 384, 6


def _tinted(pixels: np.ndarray, mask: np.ndarray) -> Image.Image:
    """The hands as they are, and the rest dimmed to blue."""
    image = Image.fromarray(np.where(mask[..., None], pixels, pixels // 4 + np.array([0, 10, 60], np.uint8)))
    scale = _PANEL / max(image.size)
    return image.resize((round(image.width * scale), round(image.height * scale)))


def over_hands(analyses: Iterable[tuple[np.ndarray, Analysis]]) -> Iterator[np.ndarray]:
    """Six panels a frame: the video, the mask with fingertips and hull, and each detector's tracks."""
    trails: dict[str, np.ndarray] = {}
    for pixels, analysis in analyses:
        masked = _tinted(pixels, analysis.mask)
        scale = masked.height / len(pixels)
        panels = {
            "video": Image.fromarray(pixels).resize(masked.size),
            "mask, hull, fingertips": masked.copy(),
        }
        pen = ImageDraw.Draw(panels["mask, hull, fingertips"])
        if len(analysis.hull) > 1:
            pen.polygon(((analysis.hull + 0.5) * scale).ravel().tolist(), outline="white")
        for tip in (analysis.tracks["fingertips"].positions + 0.5) * scale:
            if np.isfinite(tip).all():
                pen.circle(tip.tolist(), 3, "red")
        for name, colour in COLOURS.items():
            slots, pen = analysis.tracks[name], ImageDraw.Draw(panels.setdefault(name, masked.copy()))
            past = np.where(slots.continued[:, None, None], trails.get(name, np.nan), np.nan)
            trails[name] = np.concatenate(
                [
                    np.broadcast_to(past, (len(past), _TRAIL, 2))[:, 1:],
                    (slots.positions[:, None] + 0.5) * scale,
                ],
                1,
            )
            for trail in trails[name][np.isfinite(slots.positions[:, 0])]:
                pen.line(trail[np.isfinite(trail[:, 0])].ravel().tolist(), colour)
                pen.circle(trail[-1].tolist(), 1, colour)
        for title, panel in panels.items():
            ImageDraw.Draw(panel).text(
                (6, 4), title, "white", font_size=15, stroke_width=1, stroke_fill="black"
            )
        arrays = [np.asarray(panel) for panel in panels.values()]
        yield np.vstack([np.hstack(arrays[:3]), np.hstack(arrays[3:])])
