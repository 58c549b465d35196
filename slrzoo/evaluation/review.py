"""Find suspect labels, near-copies and like signs by a pretrained encoder's neighbours, with no training."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from slrzoo.datasets.dataset import SignDataset
from slrzoo.errors import ClipError, UserError, some
from slrzoo.loading import load
from slrzoo.runtime.reference import unit

_CHUNK = 256
# Two takes by one signer can have nearly one embedding, so the hands' shapes must agree frame by frame too.
_NEAR_EMBEDDING, _NEAR_SHAPE = 0.9, 0.05
# Two signs look alike when their clips resemble each other nearly as much as they do their own sign's.
_ALIKE = 0.85


def _table(*columns: str) -> pd.DataFrame:
    return pd.DataFrame(columns=list(columns))


@dataclass
class Review:
    """Clips are known by their rows in the dataset. `basis` says what judged the labels, if anything."""

    basis: str
    # `likely` is the label that fits better, by `margin`; the most suspect come first.
    suspects: pd.DataFrame = field(default_factory=lambda: _table("likely", "margin"))
    near_copies: pd.DataFrame = field(default_factory=lambda: _table("first", "second", "similarity"))
    alike: pd.DataFrame = field(default_factory=lambda: _table("first", "second", "similarity"))
    # For each clip, how well it stands for its sign.
    typicality: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))


def _embeddings(dataset: SignDataset, clips: pd.DataFrame, name: str) -> tuple[pd.Index, np.ndarray] | None:
    """The rows that the encoder can read, and their unit vectors."""
    encoder = load(name)
    if encoder.layout.positions_in(dataset.layout) is None:
        return None
    found: dict[int, np.ndarray] = {}
    by_length = clips.index[np.argsort(dataset.lengths(clips), kind="stable")]
    for first in range(0, len(clips), 64):
        rows = by_length[first : first + 64]
        # The dataset's reader has put the clips in one unit.
        embedded = encoder.embed_all([dataset.clip(row) for row in rows], aspect=1)
        found |= {row: v for row, v in zip(rows, embedded, strict=True) if not isinstance(v, ClipError)}
    if len(found) < 2:
        return None
    vectors = np.array([found[row] for row in sorted(found)])
    return pd.Index(sorted(found)), unit(vectors)


def _sums(vectors: np.ndarray, keys: np.ndarray) -> np.ndarray:
    sums = np.zeros((keys.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, keys, vectors)
    return sums


def _near_copies(
    vectors: np.ndarray, groups: np.ndarray, nearest: np.ndarray
) -> list[tuple[int, int, float]]:
    """Each clip's closest earlier one, if that is nearly the same. Such clips are nearest to one class."""
    pairs = []
    for members in pd.Series(nearest).groupby(nearest).indices.values():
        for first in range(0, len(members), _CHUNK):
            chunk, earlier = members[first : first + _CHUNK], members[: first + _CHUNK]
            similar = vectors[chunk] @ vectors[earlier].T
            similar[(earlier >= chunk[:, None]) | (groups[earlier] == groups[chunk, None])] = -1
            best = zip(earlier[similar.argmax(1)], chunk, similar.max(1), strict=True)
            pairs += [pair for pair in best if pair[2] >= _NEAR_EMBEDDING]
    return sorted(pairs, key=lambda pair: -pair[2])


def _hand_shapes(dataset: SignDataset, row: int) -> np.ndarray:
    """Complex `[hands seen, points]`, each centred and of norm 1."""
    hands = np.array([dataset.layout.indices(hand) for hand in dataset.layout.fingered_hands])
    points = dataset.store.gather(np.array([row]), hands.ravel()).reshape(-1, hands.shape[1], 3)
    shapes = (points @ [1, 1j, 0])[~np.isnan(points).any((1, 2))]
    return unit(shapes - shapes.mean(1, keepdims=True))


def _same_frames(dataset: SignDataset, first: int, second: int) -> bool:
    """Whether most hands of the shorter clip recur in the longer, as they are or mirrored."""
    short, long = sorted((_hand_shapes(dataset, first), _hand_shapes(dataset, second)), key=len)
    if not len(short):
        return False
    alike = (short[:: len(short) // 64 + 1] @ np.concatenate([long.conj(), -long]).T).real.max(1)
    # One hand shape recurs by chance far more easily than a run of them.
    return bool(
        np.sqrt(max(2 - 2 * np.quantile(alike, 0.25), 0)) < _NEAR_SHAPE / (1 if len(short) > 3 else 3)
    )


def _alike(sums: np.ndarray, sizes: np.ndarray) -> list[tuple[int, int, float]]:
    (classes,) = np.nonzero(sizes > 1)
    sums, sizes = sums[classes], sizes[classes]
    within = np.maximum(((sums**2).sum(1) - sizes) / (sizes * (sizes - 1)), 0.2)
    means = sums / (sizes * np.sqrt(within))[:, None].astype(np.float32)
    similar = np.triu(means @ means.T, 1)
    pairs = [(classes[a], classes[b], min(similar[a, b], 1)) for a, b in np.argwhere(similar >= _ALIKE)]
    return sorted(pairs, key=lambda pair: -pair[2])


def by_neighbours(vectors: np.ndarray, clips: pd.DataFrame, basis: str) -> Review:
    """Compare each unit vector with each class's mean. A clip and its copies have no say in their own."""
    targets, labels = pd.factorize(clips["label"])
    groups = pd.factorize(clips["group"])[0]
    copies = pd.factorize(groups * len(labels) + targets)[0]
    sums, sizes = _sums(vectors, targets), np.bincount(targets)
    others, counts = (
        sums[targets] - _sums(vectors, copies)[copies],
        sizes[targets] - np.bincount(copies)[copies],
    )
    own = np.where(counts > 0, (vectors * unit(others)).sum(1), np.nan)
    means = unit(sums)
    nearest, likely, best = np.zeros((3, len(vectors)))
    for first in range(0, len(vectors), _CHUNK):
        chunk = slice(first, first + _CHUNK)
        similar = vectors[chunk] @ means.T
        nearest[chunk] = similar.argmax(1)
        similar[np.arange(len(similar)), targets[chunk]] = -1
        likely[chunk], best[chunk] = similar.argmax(1), similar.max(1)
    suspects = pd.DataFrame({"likely": labels[likely.astype(int)], "margin": best - own}, clips.index)
    review = Review(
        basis, suspects[suspects["margin"] > 0].sort_values("margin", ascending=False, kind="stable")
    )
    columns = review.alike.columns
    twins = [(*clips.index[[a, b]], float(s)) for a, b, s in _near_copies(vectors, groups, nearest)]
    review.near_copies = pd.DataFrame(twins, columns=columns)
    review.alike = pd.DataFrame(
        [(*labels[[a, b]], float(s)) for a, b, s in _alike(sums, sizes)], columns=columns
    )
    review.typicality = pd.Series(own, clips.index)
    return review


def by_encoder(dataset: SignDataset, clips: pd.DataFrame) -> Review:
    name = "wlasl2000"
    if clips["label"].nunique() < 2:
        return Review("Labels are not checked, as there are not two classes to compare.")
    if not dataset.layout.fingered_hands or not (found := _embeddings(dataset, clips, name)):
        return Review(
            f"Labels are not checked: {name} cannot read layout {dataset.layout}. "
            "Train on the dataset, and give the run's or the benchmark's folder as `run`."
        )
    basis = f"Labels are checked by comparing each clip's {name} embedding with the class means."
    review = by_neighbours(found[1], clips.loc[found[0]], basis)
    pairs = review.near_copies
    review.near_copies = pairs.loc[
        [_same_frames(dataset, *pair[:2]) for pair in pairs.itertuples(index=False)]
    ]
    return review


def rows_of(predicted: pd.DataFrame, clips: pd.DataFrame) -> np.ndarray:
    """Each predicted clip's row among `clips`, or -1 where none or several fit."""
    keys = ["path", "label", *["start"] * ("start" in predicted)]
    theirs, ours = (
        pd.MultiIndex.from_arrays([t[k].to_numpy(dtype=str) for k in keys]) for t in (predicted, clips)
    )
    single = ~ours.duplicated(keep=False)
    return np.append(clips.index[single], -1)[ours[single].get_indexer(theirs)]


def by_runs(folder: Path, clips: pd.DataFrame) -> Review:
    """The clips that the runs in this folder held out and got wrong, the surest errors first."""
    from slrzoo.evaluation.predictions import Predictions

    files = (
        [folder / "probabilities.npz"]
        if (folder / "probabilities.npz").exists()
        else folder.rglob("probabilities.npz")
    )
    if not (parts := [Predictions.load(file.parent) for file in sorted(files)]):
        raise UserError(
            f"{folder} holds no held-out predictions. Give `run` a run's or a benchmark's folder."
        )
    pooled = Predictions.pooled(parts)
    chances = pd.DataFrame(pooled.probabilities, rows_of(pooled.clips, clips), pooled.labels)
    if (chances := chances[chances.index >= 0].groupby(level=0).mean()).empty:
        raise UserError(
            f"{folder} was scored on other clips than these, such as {some(pooled.clips['path'], 2)}."
        )
    targets = chances.columns.get_indexer(clips["label"][chances.index])
    own = np.where(targets < 0, np.nan, chances.to_numpy()[np.arange(len(targets)), targets])
    suspects = pd.DataFrame({"likely": chances.idxmax(axis=1), "margin": chances.max(axis=1) - own})
    return Review(
        f"Labels are checked by the held-out predictions in {folder}, which cover {len(chances)} clips.",
        suspects[suspects["margin"] > 0].sort_values("margin", ascending=False, kind="stable"),
        typicality=pd.Series(own, chances.index),
    )
