"""Signs as SubRip or WebVTT subtitles."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from slrzoo.io.files import suffix, write_text
from slrzoo.runtime.decoder import Sign


def _stamp(seconds: float, point: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{point}{milliseconds % 1000:03}"


def _plain(label: str, web: bool) -> str:
    """SubRip has no escapes. An invisible word joiner keeps players from reading tags, codes or times."""
    line = " ".join(label.split())
    return html.escape(line, quote=False) if web else re.sub(r"[<{\\]|--(?=>)", "\\g<0>\u2060", line)


def write_subtitles(path: Path, signs: Sequence[Sign]) -> None:
    """As WebVTT if the file's name ends in `.vtt`."""
    web = suffix(path) == ".vtt"
    point = "." if web else ","
    cues = (
        f"{number}\n{_stamp(sign.start, point)} --> {_stamp(sign.end, point)}\n{_plain(sign.label, web)}\n\n"
        for number, sign in enumerate(signs, 1)
    )
    write_text(path, "WEBVTT\n\n" * web + "".join(cues))
