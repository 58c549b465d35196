"""WLASL's clips for pretraining: their copies, their synonyms, and those that are kept out."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from slrzoo.layouts import HOLISTIC
from slrzoo.nn.transforms.general import BODY

POINTS = HOLISTIC.subset({*BODY, *HOLISTIC.part("hands")})
# Two clips of one signer are one video if their arms' paths correlate so well, with one label or with any.
SAME_LABEL_COPY, ANY_LABEL_COPY = 0.95, 0.99
CALIBRATION_VIDEOS = 400


class Clips(NamedTuple):
    """`table` has dataset, path, label, signer, split and `video`, a number that copies share."""

    table: pd.DataFrame
    landmarks: list[np.ndarray]


def _groups(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)))[1]


def _arm_path(clip: np.ndarray) -> np.ndarray:
    """A unit vector that hardly depends on the tracker or the frame rate."""
    frames = clip[np.linspace(0, len(clip) - 1, 32).round().astype(int), :, :2].astype(np.float32)
    shoulders = frames[:, POINTS.indices(POINTS.shoulders)]
    arms = frames[:, POINTS.indices(["left_elbow", "right_elbow", "left_wrist", "right_wrist"])]
    width = np.linalg.norm(shoulders[:, :1] - shoulders[:, 1:], axis=2, keepdims=True)
    # Below the frame's edge, trackers only guess.
    arms = np.nan_to_num(((arms - shoulders.mean(1, keepdims=True)) / width).clip(-2, 1.2))
    path = (arms - arms.mean(0)).ravel()
    return path / (np.linalg.norm(path) + 1e-9)


def _videos(table: pd.DataFrame, landmarks: list[np.ndarray]) -> np.ndarray:
    """Copies have the same WLASL id, the same landmarks, or the same signer and movement."""
    rows, links = np.arange(len(table)), []
    for keys in (table["path"], pd.Series([clip.tobytes() for clip in landmarks])):
        codes = pd.factorize(keys)[0]
        links.append([rows, np.unique(codes, return_index=True)[1][codes]])
    paths, labels = np.stack([_arm_path(clip) for clip in landmarks]), pd.factorize(table["label"])[0]
    for own in table.groupby("signer").indices.values():
        least = np.where(labels[own, None] == labels[own], SAME_LABEL_COPY, ANY_LABEL_COPY)
        links.append(own[np.stack(np.nonzero(paths[own] @ paths[own].T > least))])
    return _groups(len(table), *np.concatenate(links, 1))


def read_clips(wlasl2000: Path, wlasl100: Path) -> Clips:
    tables, landmarks, columns = [], [], HOLISTIC.indices(POINTS.points)
    for name, folder in {"wlasl2000": wlasl2000, "wlasl100": wlasl100}.items():
        tables.append(pd.read_csv(folder / "manifest.csv", keep_default_na=False).assign(dataset=name))
        landmarks += [np.load(folder / path)["landmarks"][:, columns] for path in tables[-1]["path"]]
    table = pd.concat(tables, ignore_index=True)
    return Clips(table.assign(video=_videos(table, landmarks)), landmarks)


def with_synonyms(table: pd.DataFrame, signs: set[str]) -> set[str]:
    """These signs, and every label that shares a video with one of them."""
    return set(table["label"][table["video"].isin(table["video"][table["label"].isin(signs)])])


def wlasl100_signs(table: pd.DataFrame) -> set[str]:
    return set(table["label"][table["dataset"] == "wlasl100"])


def roles(table: pd.DataFrame, without: set[str]) -> np.ndarray:
    """`train`, `val` or nothing for each clip. A video has one role, whatever splits its copies lie in.

    No test video has a role. WLASL100's validation videos are `val`, and so are some hundreds of WLASL2000's;
    its others are trained on. The signs `without`, and their synonyms, are not.
    """

    def videos_of(chosen: pd.Series) -> np.ndarray:
        return table["video"].isin(table["video"][chosen]).to_numpy()

    tested, val = videos_of(table["split"] == "test"), table["split"] == "val"
    small = table["dataset"] == "wlasl100"
    spare = table["video"][val & ~tested & ~videos_of(small)].drop_duplicates()
    val &= small | table["video"].isin(spare.sample(CALIBRATION_VIDEOS, random_state=0))
    unseen = videos_of(table["label"].isin(with_synonyms(table, without)))
    return np.select([tested, val, videos_of(val) | unseen], ["", "val", ""], "train")
