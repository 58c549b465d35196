"""What KArSL and ArabSign share: `<signer>/<train|test>/<id>/<clip>`, recorded with a Kinect."""

import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from slrzoo.datasets.corpus import Corpus
from slrzoo.errors import some
from slrzoo.io.clip_table import clip_table, plain_name
from slrzoo.io.discovery import LANDMARK_SUFFIXES, find_clips
from slrzoo.io.files import entries, suffix

log = logging.getLogger(__name__)
# Archives unpack with further folders above the signer, and with ranges of ids below the split.
_PATH = re.compile(
    r"(?:^|/)(?P<signer>\d\d?)/(?P<split>train|test)/(?:[^/]+/)*?(?P<id>\d{1,4})/[^/]+$", re.IGNORECASE
)
_DEPTH = re.compile(r"(^|/)depth[^/]*/|_d(\.\w+)?$", re.IGNORECASE)


class KinectCorpus(Corpus):
    """A subclass gives the ids that it holds and their names."""

    ids: range

    def __init__(self, modality: Literal["rgb", "skeleton"] | None = None, **kwargs: Any) -> None:
        """
        Args:
            modality: Colour videos or frames, or the Kinect's skeletons. By default colour, if there is any.
        """
        super().__init__(**kwargs)
        self.modality = modality

    @property
    def subset(self) -> object:
        return self.ids, self.modality

    def class_names(self, root: Path) -> dict[int, str]:
        raise NotImplementedError

    @staticmethod
    def label_files(root: Path, pattern: str) -> list[Path]:
        """Files of this name in the root, in its folders or beside it."""
        folders = [root, *(Path(entry) for entry in entries(root) if entry.is_dir()), root.resolve().parent]
        return [
            Path(e)
            for folder in folders
            for e in entries(folder)
            if re.fullmatch(pattern, e.name, re.IGNORECASE)
        ]

    def list_clips(self, root: Path) -> pd.DataFrame:
        found: dict[str, list[re.Match[str]]] = {"rgb": [], "skeleton": []}
        for path in find_clips(root):
            if (match := _PATH.search(path)) and int(match["id"]) in self.ids and not _DEPTH.search(path):
                found["skeleton" if suffix(path) in LANDMARK_SUFFIXES else "rgb"].append(match)
        matches = found[self.modality] if self.modality else found["rgb"] or found["skeleton"]
        if not matches:
            raise self.absent(
                f"{root} holds no {self.modality or 'colour or skeleton'} clip of {type(self).__name__}"
            )
        present = sorted({int(match["id"]) for match in matches})
        names = {number: plain_name(name) for number, name in self.class_names(root).items()}
        if len(present) < len(self.ids):
            log.warning("A partial download: %d of %d classes are here.", len(present), len(self.ids))
        if unnamed := [number for number in present if not names.get(number)]:
            log.warning("No label sheet names the ids %s, so their labels are the ids.", some(unnamed, 4))
        # Two signs may translate to one word, and must stay two classes.
        uses = Counter(names.values())
        labels = {n: name if uses[name] == 1 else f"{name} ({n:04d})" for n, name in names.items() if name}
        return clip_table(
            [
                {
                    "path": match.string,
                    "label": labels.get(int(match["id"]), f"{int(match['id']):04d}"),
                    "signer": match["signer"],
                    "split": match["split"].lower(),
                }
                for match in matches
            ]
        )
