"""Tell the points of unnamed values from their geometry.

Each order of MediaPipe's parts that gives the row's width is tried. In the right one, the points that a
bone joins lie close together, and each hand sits on its wrist.
"""

import logging
from collections.abc import Iterator
from functools import cache
from itertools import pairwise, permutations, product
from typing import NamedTuple

import numpy as np

from slrzoo.errors import UserError
from slrzoo.io.placement import ABSENT, Placement, by_point, mediapipe_layout, say_once
from slrzoo.layouts import BUILTIN, HANDS, HOLISTIC, MEDIAPIPE_PARTS, Layout, layouts_with
from slrzoo.layouts.layout import other_side

_POINTS = {"pose": MEDIAPIPE_PARTS["pose"], "face": MEDIAPIPE_PARTS["face"], "hand": BUILTIN["hand"].points}
_IRIS_POINTS = 10
# A part's bone lengths over the distances between any two of its points: usually, and at most. Noise gives 1.
_USUAL = {"pose": 0.27, "face": 0.23, "hand": 0.5}
_MOST = {"pose": 0.9, "face": 0.65, "hand": 0.85}
# A face without lips cannot be checked, so it counts for less than any part that can.
_NO_LIPS = 0.7
_LEAST_LINKS = {"pose": 0.1, "face": 0.4, "hand": 0.8}
_TUTORIAL_WIDTH = 3 * len(HOLISTIC) + len(_POINTS["pose"])


class _Block(NamedTuple):
    """A part whose points have `values` each. With a `plane`, all x come first, and y so much later."""

    part: str
    start: int
    values: int
    plane: int = 0

    @property
    def columns(self) -> np.ndarray:
        return _columns(self)


Order = tuple[_Block, ...]


@cache
def _columns(block: _Block) -> np.ndarray:
    count = len(_POINTS[block.part])
    if not block.plane:
        return by_point(count, block.values, block.start)
    columns = np.full((count, 4), ABSENT)
    columns[:, : block.values] = np.arange(count)[:, None] + block.plane * np.arange(block.values)
    return np.where(columns == ABSENT, ABSENT, columns + block.start)


def _orders_of(parts: tuple[str, ...], sizes: dict[str, int], values: dict[str, int]) -> Iterator[Order]:
    count = sum(sizes[part] for part in parts)
    for order in dict.fromkeys(permutations(parts)):
        starts = np.cumsum([0, *(sizes[part] * values[part] for part in order)]).tolist()
        yield tuple(_Block(part, start, values[part]) for part, start in zip(order, starts, strict=False))
        if len({values[part] for part in parts}) == 1:
            yield tuple(
                _Block(part, start // values[part], values[part], count)
                for part, start in zip(order, starts, strict=False)
            )


@cache
def _orders(width: int, values: int | None) -> list[Order]:
    """Every order of this width, Holistic's own first. `values` a point, where the array's shape says."""
    found: list[Order] = []
    for pose, face, hands, iris in product((1, 0), (1, 0), (2, 1, 0), (0, _IRIS_POINTS)):
        parts = ("pose",) * pose + ("face",) * face + ("hand",) * hands
        sizes = {part: len(points) + iris * (part == "face") for part, points in _POINTS.items()}
        # The tutorials keep visibility for the pose alone.
        for of_pose, of_others in [(values, values)] if values else [(3, 3), (4, 3), (2, 2), (4, 4)]:
            each = {"pose": of_pose, "face": of_others, "hand": of_others}
            if (pose or hands) and sum(sizes[part] * each[part] for part in parts) == width:
                found += _orders_of(parts, sizes, each)
    return [order for order in dict.fromkeys(found) if not (values and order[0].plane)]


def is_known_width(width: int) -> bool:
    """Whether some order of MediaPipe's parts, or a built-in layout, has so many values a frame."""
    return bool(_orders(width, None)) or any(layouts_with(width // n) for n in (2, 3) if not width % n)


@cache
def _links(part: str) -> np.ndarray:
    """`[links, 2]`: points of a part that lie close together."""
    layout = HOLISTIC.subset(_POINTS[part])
    bones = list(layout.bones)
    if part == "hand":  # the bones of the palm are long, and neighbouring knuckles are close
        bones = [bone for bone in bones if not bone[1].endswith(("middle_finger_mcp", "ring_finger_mcp"))]
        for joint in ("mcp", "pip"):
            bones += pairwise(name for name in layout.points if name.endswith(joint) and "thumb" not in name)
    return np.array([layout.indices(bone) for bone in bones])


def _xy(rows: np.ndarray, block: _Block, points: np.ndarray | list[int]) -> np.ndarray:
    """Complex `[frames, *points]`, NaN where a point is missing."""
    xy = rows.take(block.columns[points, :2], axis=1).astype(np.float32).view(np.complex64)[..., 0]
    xy[~np.isfinite(xy) | (xy == 0) | (xy == -1 - 1j)] = np.nan
    return xy


def _misfit(rows: np.ndarray, used: np.ndarray, block: _Block) -> float:
    """About 0 for a part that is what the block says or is absent, and infinite for one that cannot be.

    `used` says which columns ever hold a value.
    """
    shown, links = used[block.columns[:, :2]].any(1), _links(block.part)
    if not shown.any():
        return 0.0
    # Trackers give a hand whole. People cut a pose or a face down to the points that they use.
    least, unchecked = _LEAST_LINKS[block.part] * len(links), _NO_LIPS if block.part == "face" else np.inf
    if shown[links].all(1).sum() < least:
        return unchecked
    ends = _xy(rows, block, links)
    whole = ~np.isnan(ends[..., 0] + ends[..., 1])
    enough = (counts := whole.sum(1)) >= least
    if 2 * enough.sum() <= np.count_nonzero(counts):
        return unchecked
    ends, counts = np.where(whole[..., None], ends, 0)[enough].astype(complex), counts[enough]
    spreads = (abs(ends) ** 2).sum((1, 2)) - abs(ends.sum((1, 2))) ** 2 / (2 * counts)
    ratios = (abs(ends[..., 0] - ends[..., 1]) ** 2).sum(1) / np.where(spreads > 1e-12, spreads, np.nan)
    ratio = float(np.sqrt(np.sort(ratios)[len(ratios) // 2]))
    return ratio - _USUAL[block.part] if ratio <= _MOST[block.part] else np.inf


def _best_order(rows: np.ndarray, orders: list[Order]) -> Order | None:
    used = ((abs(rows) > 0) & (rows != -1)).any(0)
    misfit = cache(lambda block: _misfit(rows, used, block))
    best, least = None, np.inf
    for order in orders:
        others = [misfit(block) for block in order if block.part != "hand"]
        # Another order than Holistic's own needs a body or a face beyond doubt.
        if others and order is not orders[0] and not any(0 < abs(value) < 0.1 for value in others):
            continue
        total = sum(map(misfit, order))
        # The tracker finds the body first, so the other parts seldom stand without it.
        total += 0.5 * any(block.part == "pose" and not misfit(block) for block in order)
        if total < least - 1e-9:
            best, least = order, total
        if best is order and others and all(0 < abs(value) < 0.08 for value in others):
            break
    return best


def _sides(rows: np.ndarray, order: Order) -> list[str]:
    """What each block is. Without a body, the first of two hands is the left."""
    hands = [block for block in order if block.part == "hand"]
    sides = list(HANDS[2 - len(hands) :])
    for pose in (block for block in order if block.part == "pose" and hands):
        arms = _xy(rows, pose, HOLISTIC.indices(["left_wrist", "right_wrist", *HOLISTIC.shoulders]))
        reach, evidence = abs(arms[:, 2] - arms[:, 3]) / 2, 0.0
        for side, hand in zip(sides, hands, strict=True):
            own, other = abs(arms[:, :2] - _xy(rows, hand, [0])).T[:: 1 if side == HANDS[0] else -1]
            evidence += (other - own)[np.minimum(own, other) < reach].sum()
        if evidence < 0:
            sides = [other_side(side) for side in sides]
    return [sides.pop(0) if block.part == "hand" else block.part for block in order]


@cache
def _placement(order: Order, names: tuple[str, ...]) -> Placement:
    blocks = dict(zip(names, order, strict=True))
    kept = [name for name in MEDIAPIPE_PARTS if name in blocks]
    layout = mediapipe_layout(frozenset(point for name in kept for point in MEDIAPIPE_PARTS[name]))
    return Placement(layout, np.concatenate([blocks[name].columns for name in kept]))


def _is_mediapipes(layout: Layout) -> bool:
    """Whether `layout` may only be a model's or a guess, and so says nothing of a file's order."""
    return layout.name.removeprefix("part of ").split()[0] in ("holistic", "hands", "hand")


def by_geometry(rows: np.ndarray, values: int | None, expected: Layout | None) -> Placement:
    """Place `[frames, width]`, which has so many `values` a point if that is known."""
    width, counts = rows.shape[1], [values] if values else [3, 2, 4]
    stated = next((n for n in counts if expected and width == n * len(expected)), None)
    if expected and stated and not _is_mediapipes(expected):
        return Placement(expected, by_point(len(expected), stated))
    orders, rows = _orders(width, values), rows[:: len(rows) // 64 + 1].astype(np.float32)
    if order := _best_order(rows, orders):
        names = _sides(rows, order)
        if order != orders[0] or names != list(MEDIAPIPE_PARTS) or values != 3:
            parts = [
                f"{name} ({block.values} values a point)" for name, block in zip(names, order, strict=True)
            ]
            form = ", with all x before all y" * bool(order[0].plane)
            found = ", ".join(parts) if len(order) > 1 else parts[0].replace(HANDS[1], "one hand")
            say_once(f"Frames of {width} values are read as {found}{form}.")
        return _placement(order, tuple(names))
    if orders and not values and width != _TUTORIAL_WIDTH:
        raise UserError(
            f"its {width} values a frame look like MediaPipe's parts in no order; give `data.layout` their "
            "order, such as pose+left_hand+right_hand, or a YAML file that names the points"
        )
    if orders and width == _TUTORIAL_WIDTH:
        say_once(
            "Some clips do not look like a body and hands. They are read in Holistic's order.",
            logging.WARNING,
        )
        return _placement(orders[0], tuple(MEDIAPIPE_PARTS))
    if expected and stated:
        return Placement(expected, by_point(len(expected), stated))
    for count in [values] if values else [3, 2]:
        # Many skeletons have 20 or 25 points in a picture, and only the Kinect's have them in depth.
        fitting = [] if width % count else layouts_with(width // count)
        if len(fitting) == 1 and fitting[0].fingered_hands:
            if orders:
                say_once(
                    f"Some clips do not look like layout {fitting[0]}, and are read as it.", logging.WARNING
                )
            return Placement(fitting[0], by_point(width // count, count))
        if count == 3 and (values or fitting):
            return Placement(None, by_point(width // count, count))
    found = (
        f"it has {width // values} points of {values} values" if values else f"it has {width} values a frame"
    )
    if expected:
        raise UserError(f"{found}, where layout {expected} is needed")
    raise UserError(
        f"{found}, which fit no built-in layout; give `data.layout` a YAML file that names its points"
    )
