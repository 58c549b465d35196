"""Kaggle's Isolated Sign Language Recognition: 250 ASL signs as holistic landmarks."""

from pathlib import Path

import pandas as pd

from slrzoo.datasets.corpus import Corpus
from slrzoo.io.clip_table import read_manifest


class AslSigns(Corpus):
    """Parquet files listed in `train.csv`. The competition's test set is not public."""

    expected_layout = "DIR/train.csv and DIR/train_landmark_files/<participant>/<sequence>.parquet"
    homepage = "https://www.kaggle.com/competitions/asl-signs"

    def list_clips(self, root: Path) -> pd.DataFrame:
        if not (root / "train.csv").is_file():
            raise self.absent(f"{root} has no train.csv")
        return read_manifest(root / "train.csv", {"label": "sign", "signer": "participant_id"})
