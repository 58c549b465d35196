import subprocess
import sys

from slrzoo.apps import text

CLOSED = """
from slrzoo.apps.window import cv2, np, window
with window("a", True) as shown:
    keys = [shown.show(np.zeros((9, 9, 3), np.uint8))]
    cv2.destroyWindow("a")
    cv2.waitKey(50)
    print(keys + [shown.show(np.zeros((9, 9, 3), np.uint8)) for _ in range(2)])
"""


def test_a_closed_window_acts_as_q(screen):
    assert subprocess.check_output([sys.executable, "-c", CLOSED], text=True) == "['', 'q', 'q']\n"


def test_captions_need_no_matplotlib(monkeypatch):
    shaped = text.ink.__wrapped__("book 90%", 40)
    monkeypatch.setattr(text, "_ANY_SCRIPT", False)
    plain = text.ink.__wrapped__("book 90%", 40)
    assert len(plain) == 40 and 0.6 < plain.sum() / shaped.sum() < 1.4
