"""The preview window, where there is a display."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from slrzoo.errors import install_advice

_unavailable = ""
try:
    import cv2
except ImportError as error:
    _unavailable = f"{error}. {install_advice(error)}"

QUIT, _ESCAPE = "q", 27
log = logging.getLogger(__name__)


class Window:
    def __init__(self, title: str) -> None:
        self.title, self._opened = title, False

    def _closed(self) -> bool:
        try:
            return not cv2.getWindowProperty(self.title, cv2.WND_PROP_VISIBLE)
        except cv2.error:  # Qt's answer once its last window is gone
            return True

    def show(self, pixels: np.ndarray, wait_ms: int = 1) -> str:
        """Gives the key that was pressed, or "". Escape and closing the window count as `QUIT`."""
        if not self._opened:
            cv2.namedWindow(self.title, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
            self._opened = True
        elif self._closed():
            return QUIT
        cv2.imshow(self.title, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
        key = cv2.waitKey(wait_ms)
        return "" if key < 0 else QUIT if key == _ESCAPE else chr(key).lower()


@contextmanager
def window(title: str, wanted: bool) -> Iterator[Window | None]:
    # On Linux, OpenCV draws through X11 alone, and ends the process where there is none.
    if not wanted or (sys.platform == "linux" and not os.environ.get("DISPLAY")):
        yield None
    elif _unavailable or not cv2.currentUIFramework():
        log.warning("There is no window. %s", _unavailable or "This OpenCV is a headless build.")
        yield None
    else:
        try:
            yield Window(title)
        finally:
            with suppress(cv2.error):
                cv2.destroyAllWindows()
