import os
import shutil
import subprocess
import time

import numpy as np
import pytest
from PIL import ImageGrab

from tests.helpers import decode, encode, rows


@pytest.fixture(scope="session")
def two_signs(real_data, tmp_path_factory):
    """A video of sign, rest, sign, and its two clips."""
    folder = real_data / "wlasl100_test_videos"
    paths = {row["path"]: folder / row["path"] for row in rows(folder / "manifest.csv")}
    clips = [paths[f"videos/{name}.mp4"] for name in ("00625", "06370")]
    first, second = map(decode, clips)
    return encode(tmp_path_factory.mktemp("live") / "two.mp4", first + first[-1:] * 12 + second), clips


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)


class Screen:
    def start(self):
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "800x600x24"]
        self.server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        os.environ["DISPLAY"] = f":{self.server.stdout.readline().strip()}"

    def stop(self):
        self.server.terminate()
        self.server.communicate()

    def picture(self, seconds=6):
        """What it shows, once that is anything but black."""
        deadline = time.monotonic() + seconds
        while (
            not (pixels := np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))).any()
            and time.monotonic() < deadline
        ):
            time.sleep(0.1)
        return pixels

    def xdotool(self, *args):
        return subprocess.run(["xdotool", *args], capture_output=True, text=True).stdout.split()

    def windows(self, title):
        return self.xdotool("search", "--onlyvisible", "--name", title)

    def press(self, title, key):
        for window in self.windows(title)[:1]:
            self.xdotool("windowfocus", "--sync", window, "key", key)


@pytest.fixture
def screen(no_display, monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    monkeypatch.setenv("DISPLAY", "")
    (screen := Screen()).start()
    yield screen
    screen.stop()
