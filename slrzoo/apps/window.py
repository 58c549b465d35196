"""The preview window, where there is a display."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

QUIT, _ESCAPE = "q", 27


class Window:
    def __init__(self, title: str) -> None:
        self.title, self._opened = title, False

    def show(self, pixels: np.ndarray, wait_ms: int = 1) -> str:
        """Gives the key that was pressed, or "". Escape and closing the window count as `QUIT`."""
        if not self._opened:
            cv2.namedWindow(self.title, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
            self._opened = True
        elif not cv2.getWindowProperty(self.title, cv2.WND_PROP_VISIBLE):
            return QUIT
        cv2.imshow(self.title, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
        key = cv2.waitKey(wait_ms)
        return "" if key < 0 else QUIT if key == _ESCAPE else chr(key).lower()


@contextmanager
def window(title: str, wanted: bool) -> Iterator[Window | None]:
    # On Linux, OpenCV draws through X11 alone, and ends the process where there is none.
    if not wanted or (sys.platform == "linux" and not os.environ.get("DISPLAY")):
        yield None
        return
    try:
        yield Window(title)
    finally:
        cv2.destroyAllWindows()
