"""Signs as SubRip subtitles."""

import re
from collections.abc import Sequence
from pathlib import Path

from slrzoo.io.files import write_text
from slrzoo.runtime.segmenter import Sign


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02},{milliseconds % 1000:03}"


def _plain(label: str) -> str:
    """SubRip has no escapes. An invisible word joiner keeps players from reading tags, codes or times."""
    return re.sub(r"[<{\\]|--(?=>)", "\\g<0>\u2060", " ".join(label.split()))


def write_subtitles(path: Path, signs: Sequence[Sign]) -> None:
    cues = (
        f"{number}\n{_stamp(sign.start)} --> {_stamp(sign.end)}\n{_plain(sign.label)}\n\n"
        for number, sign in enumerate(signs, 1)
    )
    write_text(path, "".join(cues))
