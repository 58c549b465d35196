"""Progress bars, on stderr."""

import logging
import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak


def progress(items: Iterable[Any] | None, title: str, unit: str, total: int | None = None) -> Any:
    """A bar that appears once the work has taken a second, and is written sparingly to a log file."""
    terminal = sys.stderr.isatty()
    return tqdm(
        items,
        desc=title,
        unit=unit,
        total=total,
        delay=1,
        leave=False,
        mininterval=0.2 if terminal else 15,
        maxinterval=60,
        disable=logging.getLogger("slrzoo").level > logging.INFO,
    )
