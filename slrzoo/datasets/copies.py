"""Find the clips that are one take: copies, re-encodings and overlapping cuts."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from slrzoo.datasets.identity import FINGER_STEPS, HASHES

# Two cuts of one recording count as one clip when they share more than this of the shorter.
_OVERLAP = 0.1
# One take, tracked twice, differs by about 0.07 at the median step. Two takes by one signer differ by 0.25.
_SAME_TAKE = 0.2
_FEWEST_STEPS, _LEAST_COSINE, _BLOCK = 4, 0.65, 1024
# The cosine between a video's picture and its re-encoding's is about 0.99, and under 0.9 for another take's.
_SAME_PICTURE = 0.94
# Two trackers place the hands of one take about 0.1 of their spread apart.
_SAME_POSES = 0.25
Pair = tuple[int, int]


def _overlapping(ours: np.ndarray, theirs: np.ndarray) -> Iterator[Pair]:
    order = np.lexsort((theirs["start"], theirs["recording"]))
    others = theirs[list(HASHES.names or ())][order]
    firsts, lasts = (np.searchsorted(others["recording"], ours["recording"], s) for s in ("left", "right"))
    for row in np.flatnonzero(lasts > firsts):
        cuts, (start, end) = others[firsts[row] : lasts[row]], ours[["start", "end"]][row]
        shared = np.minimum(cuts["end"], end) - np.maximum(cuts["start"], start)
        shorter = np.minimum(cuts["end"] - cuts["start"], end - start)
        yield from (
            (int(row), other) for other in order[firsts[row] + np.flatnonzero(shared >= _OVERLAP * shorter)]
        )


def _median(values: np.ndarray) -> np.ndarray:
    """Along the last axis, which it keeps. Sorting puts NaN last, and is ten times as fast as `nanmedian`."""
    count = (~np.isnan(values)).sum(-1, keepdims=True)
    middles = np.concatenate([count - 1, count], -1) // 2
    return np.take_along_axis(np.sort(values), middles, -1).mean(-1, keepdims=True)


def _difference(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For pairs of motions, the median relative difference of the steps that both know."""
    known = (ours != 0).all(1, keepdims=True) & (theirs != 0).all(1, keepdims=True)
    a, b = (np.where(known, roots * np.abs(roots), np.nan) for roots in (ours, theirs))
    a, b = (steps / _median(np.abs(steps)) for steps in (a, b))
    gap, first, second = (np.hypot(steps[:, 0], steps[:, 1]) for steps in (a - b, a, b))
    return _median(gap / (first + second))[:, 0]


def _candidates(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """`[ours, theirs]`: which clips are equally long, and alike in how the fingers move.

    Two takes may follow one smooth path, but their fingers do not tremble alike.
    """
    close = np.abs(np.subtract.outer(ours["frames"], theirs["frames"])) <= 1
    close |= np.abs(np.subtract.outer(ours["seconds"], theirs["seconds"])) < 0.05
    fingers = (clips["motion"][..., FINGER_STEPS] for clips in (ours, theirs))
    a, b = ((x * (x != 0).all(1, keepdims=True)).reshape(len(x), -1).astype("f4") for x in fingers)
    known_a, known_b = np.abs(np.sign(a)), np.abs(np.sign(b))
    close &= known_a @ known_b.T >= 2 * _FEWEST_STEPS
    return close & (a @ b.T > _LEAST_COSINE * np.sqrt((a**2 @ known_b.T) * (known_a @ (b**2).T)))


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[n : n + _BLOCK] for n in range(0, len(rows), _BLOCK)]


def _same_videos(ours: np.ndarray, theirs: np.ndarray) -> Iterator[Pair]:
    for a, b in product(*(_blocks(np.flatnonzero(clips["picture"].any(1))) for clips in (ours, theirs))):
        first, second = (
            x / np.linalg.norm(x, axis=1)[:, None] for x in (ours["picture"][a], theirs["picture"][b])
        )
        i, j = np.nonzero(first @ second.T > _SAME_PICTURE)
        yield from zip(a[i], b[j], strict=True)


def _pose_distances(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """`[ours, theirs]`: from the correlation of the places that both know, so in any unit for each axis."""
    squares = np.full((len(ours), len(theirs)), 2.0)
    for a, b in zip(*(clips["poses"].astype(float).swapaxes(0, 1) for clips in (ours, theirs)), strict=True):
        known_a, known_b = np.sign(a), np.sign(b)
        count, sum_a, sum_b = known_a @ known_b.T, a @ known_b.T, known_a @ b.T
        spreads = (count * (a**2 @ known_b.T) - sum_a**2) * (count * (known_a @ (b**2).T) - sum_b**2)
        squares -= (count * (a @ b.T) - sum_a * sum_b) / np.sqrt(spreads + 1)
    comparable = count >= np.maximum.outer(known_a.sum(1), known_b.sum(1)).clip(24) / 2
    comparable &= np.abs(np.subtract.outer(ours["frames"], theirs["frames"])) <= 1
    return np.where(comparable, np.sqrt(squares.clip(0)), np.inf)


def _tracked_elsewhere(ours: np.ndarray, theirs: np.ndarray) -> Iterator[Pair]:
    """Videos and others' landmark files of them. The match must stand out, as takes may be close."""
    distinct = np.unique(theirs["content"], return_index=True)[1]
    for filmed in (True, False):
        files = distinct[(theirs["filmed"][distinct] != filmed) & theirs["poses"][distinct].any((1, 2))]
        for a in _blocks(np.flatnonzero(ours["filmed"] == filmed)) if len(files) else ():
            distances = np.hstack([_pose_distances(ours[a], theirs[b]) for b in _blocks(files)])
            nearest, second = np.partition(np.c_[distances, np.full(len(a), np.inf)], 1)[:, :2].T
            found = (nearest < _SAME_POSES) & (nearest < second / 2)
            yield from zip(a[found], files[distances.argmin(1)[found]], strict=True)


def same_takes(ours: np.ndarray, theirs: np.ndarray) -> Iterator[Pair]:
    """The pairs of positions whose pictures or hands move alike, step by step."""
    yield from _same_videos(ours, theirs)
    for a, b in product(*(_blocks(np.flatnonzero(clips["motion"].any((1, 2)))) for clips in (ours, theirs))):
        wanted = np.less.outer(a, b) if ours is theirs else True
        found = np.nonzero(_candidates(ours[a], theirs[b]) & wanted)
        for n in range(0, len(found[0]), 8 * _BLOCK):
            i, j = (rows[chosen[n : n + 8 * _BLOCK]] for rows, chosen in zip((a, b), found, strict=True))
            same = _difference(ours["motion"][i].astype("f4"), theirs["motion"][j].astype("f4")) < _SAME_TAKE
            yield from zip(i[same], j[same], strict=True)


def occur_in(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each of our clips, whether one of theirs is the same, a copy or an overlapping cut."""
    found = np.isin(ours["content"], theirs["content"])
    for search in (_overlapping, same_takes, _tracked_elsewhere):
        rows = np.flatnonzero(~found)
        found[[rows[row] for row, _ in search(ours[rows], theirs)]] = True
    return found


def group_copies(clips: np.ndarray, labels: np.ndarray, shared_passages: np.ndarray) -> np.ndarray:
    """A number for each clip, equal for those that are tied by being copies or by overlapping."""
    leaders = list(range(len(clips)))

    def leader(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    def pairs() -> Iterator[Pair]:
        for keys in (clips["content"][:, None], shared_passages):
            rows, columns = np.nonzero(keys)
            _, first, inverse = np.unique(keys[rows, columns], return_index=True, return_inverse=True)
            tied = rows != rows[first[inverse]]
            yield from zip(rows[tied], rows[first[inverse]][tied], strict=True)
        _, inverse, counts = np.unique(clips["recording"], return_inverse=True, return_counts=True)
        cut = np.flatnonzero(counts[inverse] > 1)
        yield from ((cut[i], cut[j]) for i, j in _overlapping(clips[cut], clips[cut]))
        # Only a copy with the same label inflates a score. Blocks keep the search linear in the clips.
        order = np.lexsort((np.abs(clips["motion"][:, 0]).sum(1), clips["frames"], labels))
        for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            for block in (rows[n : n + 2 * _BLOCK] for n in range(0, max(len(rows) - _BLOCK, 1), _BLOCK)):
                own = clips[block]
                yield from ((block[i], block[j]) for i, j in same_takes(own, own))

    for pair in pairs():
        low, high = sorted(map(leader, pair))
        leaders[high] = low
    return np.array([leader(row) for row in range(len(clips))], int)
