"""Ethiopian Sign Language, as in the landmark-RNN paper: 20 signs by seven signers."""

from pathlib import Path

import pandas as pd

from slrzoo.datasets.corpus import Corpus
from slrzoo.io.clip_table import find_manifest, read_folders, signers_from_paths
from slrzoo.io.discovery import find_clips


class EthSL(Corpus):
    """Sequences of 30 x 1,662 values, each one array or a folder with a `.npy` file a frame."""

    expected_layout = "DIR/<signer>/<label>/<sequence>, or a manifest.csv with a signer column"
    homepage = "the authors of 'A deep learning framework for Ethiopian sign language recognition'"

    def list_clips(self, root: Path) -> pd.DataFrame:
        if self.signer_pattern or find_manifest(root):
            return super().list_clips(root)
        if min((path.count("/") for path in find_clips(root)), default=0) < 2:
            raise self.absent(f"{root} has no sequences in folders of signers")
        clips = read_folders(root, any_depth=True)
        return clips.assign(signer=signers_from_paths(clips["path"].tolist(), r"([^/]+)/[^/]+/[^/]+$"))
