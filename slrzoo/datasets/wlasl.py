"""WLASL: up to 2,000 ASL signs from the web (Li et al., 2020)."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from slrzoo.datasets.corpus import Corpus
from slrzoo.errors import ClipError, UserError, blaming, require_range
from slrzoo.io.clip_table import clip_table, find_manifest
from slrzoo.io.discovery import find_clips, is_video
from slrzoo.io.files import entries
from slrzoo.io.progress import progress

# The index counts frames at this rate, whatever the video's own.
INDEX_RATE = 25


def _bounds(instance: dict[str, Any]) -> tuple[float | None, float | None]:
    """Seconds from frame numbers, which count from 1, include the last, and end at -1."""
    start, end = instance["frame_start"], instance["frame_end"]
    return (start - 1) / INDEX_RATE if start > 1 else None, end / INDEX_RATE if end > 0 else None


def _already_cut(path: Path, instance: dict[str, Any]) -> bool:
    """Mirrors and WLASL's own scripts cut clips, and the index does not say so."""
    from slrzoo.io.video import probe

    try:
        with blaming(path):
            width, height, seconds = probe(path)
    except ClipError:
        return True  # reading it will name the cause
    (start, end), (*_, right, bottom) = _bounds(instance), instance.get("bbox") or (0, 0)
    cropped = width == height == 256 or right > 1.05 * width or bottom > 1.05 * height
    # Nearer in length to the cut than to its end.
    short = seconds is not None and seconds < (end - (start or 0) / 2 if end else start or 0)
    return cropped or short


class WLASL(Corpus):
    """The official index with cut videos, raw downloads, or landmark files named by video id."""

    expected_layout = "DIR/WLASL_v0.3.json, with DIR/videos/<video_id>.mp4 or DIR/raw_videos/"
    homepage = "https://github.com/dxli94/WLASL"
    licence = ("For non-commercial use only, as the authors of WLASL require of its data.",)

    def __init__(self, signs: int = 2000, **kwargs: Any) -> None:
        """
        Args:
            signs: How many of the index's glosses to take, from the first.
        """
        super().__init__(**kwargs)
        require_range("`data.signs`", signs, 2)
        self.signs = signs

    @property
    def subset(self) -> object:
        return self.signs

    def list_clips(self, root: Path) -> pd.DataFrame:
        names = [entry.name for entry in entries(root)] if root.is_dir() else []
        indexes = [
            root / name for name in names if name.lower().startswith("wlasl") and name.endswith(".json")
        ]
        if not indexes:
            if not find_manifest(root):
                raise self.absent(f"{root} has no WLASL index")
            if (clips := super().list_clips(root))["label"].nunique() > self.signs:
                raise self.absent(
                    f"{root} lists more than {self.signs} signs, and has no index to choose them by"
                )
            return clips
        index = max(indexes, key=lambda path: path.stat().st_size)
        # A raw download wins over a cut video, as WLASL's script cuts the wrong frames at any other rate.
        paths = sorted(find_clips(root), key=lambda p: (not is_video(root / p), p.startswith("raw_")))
        files = {PurePosixPath(path).stem: path for path in paths}
        try:
            glosses = json.loads(index.read_bytes())
            if len(glosses) < self.signs:
                raise self.absent(f"{index} lists {len(glosses)} signs, not {self.signs}")
            instances = [
                (gloss["gloss"], item) for gloss in glosses[: self.signs] for item in gloss["instances"]
            ]
            return clip_table(
                [self._row(root, files, *pair) for pair in progress(instances, "Listing", "clip")]
            )
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{index} is not WLASL's index ({type(error).__name__}: {error}).") from None

    @staticmethod
    def _row(root: Path, files: dict[str, str], gloss: str, instance: dict[str, Any]) -> dict[str, Any]:
        own = files.get(instance["video_id"])
        # WLASL's downloader names a YouTube video by the last 11 characters of its address.
        raw = files.get(instance.get("url", "")[-11:])
        path = own if own and not is_video(root / own) else raw or own
        start, end = _bounds(instance)
        if not (path and (start or end) and is_video(root / path)) or (
            path == own and not path.startswith("raw_") and _already_cut(root / path, instance)
        ):
            start = end = None
        return {
            "path": path or f"videos/{instance['video_id']}.mp4",
            "label": gloss,
            "signer": str(instance["signer_id"]),
            "split": instance["split"],
            "start": start,
            "end": end,
        }
