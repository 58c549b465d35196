"""Write labels on frames in any script. Matplotlib joins the letters and sets their direction."""

import logging
import warnings
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

try:
    import matplotlib
    from matplotlib import font_manager
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.ft2font import FT2Font

    _ANY_SCRIPT = True
except ImportError:  # slrzoo-runtime leaves it out
    _ANY_SCRIPT = False

log = logging.getLogger(__name__)
_SHIPPED = "DejaVu Sans"


@cache
def _fonts() -> list[str]:
    """Matplotlib's own font, which has Arabic, then the system's with plain faces first."""

    def rank(path: str) -> tuple[bool, bool, int, str]:
        name = Path(path).stem.lower()
        return (
            any(word in name for word in ("bold", "italic", "oblique")),
            "sans" not in name,
            len(name),
            path,
        )

    shipped = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    return [str(shipped), *sorted(font_manager.findSystemFonts(), key=rank)]


@cache
def _family(letter: str) -> str | None:
    for path in _fonts():
        with suppress(OSError, RuntimeError):  # a font that FreeType cannot draw
            if (font := FT2Font(path)).get_char_index(ord(letter)):
                font_manager.fontManager.addfont(path)
                return font.family_name
    return None


def _plain(text: str, height: int) -> np.ndarray:
    if not text.replace("…", "").isascii():
        log.warning("To draw '%s', run: pip install matplotlib", text)
    image = Image.new("L", ((len(text) + 1) * height, height))
    ImageDraw.Draw(image).text((0, 0.7 * height), text, 255, ImageFont.load_default(0.6 * height), "ls")
    return np.asarray(image)


def _shaped(text: str, height: int) -> np.ndarray:
    families = [_family(letter) for letter in sorted(set(text)) if letter.isprintable()]
    if None in families:
        log.warning("No installed font can draw '%s'. On Debian: apt-get install fonts-noto-core", text)
    figure = Figure((len(text) + 1, 1), dpi=height, facecolor="black")
    family = list(dict.fromkeys([_SHIPPED, *filter(None, families)]))
    figure.text(0, 0.3, text, size=44, color="white", family=family, parse_math=False)
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings(action="ignore"):  # it has just been said in plain words
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., 0]


@lru_cache(maxsize=256)
def ink(text: str, height: int) -> np.ndarray:
    """`[height, width]` from 0 to 1, as wide as the text."""
    values = (_shaped if _ANY_SCRIPT else _plain)(text, height) / np.float32(255)
    return values[:, : np.flatnonzero(values.any(0)).max(initial=0) + 1]


def captioned(pixels: np.ndarray, *pieces: str) -> np.ndarray:
    """A copy with the pieces side by side on a dark band. Each keeps its own direction."""
    picture, (height, width) = pixels.copy(), pixels.shape[:2]
    for size in range(max(height // 9, 9), 8, -2):
        parts = [np.pad(ink(piece, size), ((0, 0), (size // 3,) * 2)) for piece in pieces if piece]
        if sum(part.shape[1] for part in parts) <= width:
            break
    if parts:
        text = np.hstack(parts)[:height, :width, None]
        band = picture[-len(text) :, : text.shape[1]]
        band[:] = band * 0.3 * (1 - text) + 255 * text
    return picture
