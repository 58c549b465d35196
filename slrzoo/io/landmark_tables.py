"""Landmarks in tables: a row a frame, a row a hand, or a row a point."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from slrzoo.errors import UserError
from slrzoo.io.clip import NOMINAL_RATE, Clip
from slrzoo.io.column_names import by_name
from slrzoo.io.part_order import by_geometry
from slrzoo.io.placement import ABSENT, Placement
from slrzoo.io.recording import Recording, Request, Rows, sampled
from slrzoo.io.table_columns import Columns, Role, read_columns
from slrzoo.layouts import BUILTIN, HOLISTIC


def _groups(keys: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each distinct combination of these codes, in the order in which they first come."""
    joined = np.zeros(len(keys[0]), np.int64)
    for codes in keys:
        _, firsts, joined = np.unique(joined * (int(codes.max()) + 1) + codes, True, True)
    return np.argsort(np.argsort(firsts))[joined]


def _members(groups: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def _frame_of_each_row(roles: dict[str, Role], slots: np.ndarray) -> np.ndarray:
    """Where several rows make a frame. A point that comes twice under one frame number starts another."""
    keys = [roles[role].codes for role in ("label", "signer", "frame", "time", "time_ms") if role in roles]
    if "clip" in roles and len(roles["clip"].texts) < len(slots):
        keys.append(roles["clip"].codes)
    frames = _groups(keys or [0 * slots])
    order = np.argsort(cells := frames * (int(slots.max()) + 1) + slots, kind="stable")
    repeats = np.empty_like(order)
    repeats[order] = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    if repeats.any():
        return _groups([frames, repeats])
    if "frame" in roles and "clip" not in roles and "label" not in roles:  # the rows may be in any order
        numbers = np.empty(frames.max() + 1)
        numbers[frames] = roles["frame"].numbers
        return np.argsort(np.argsort(numbers, kind="stable"))[frames]
    return frames


class _Gathered:
    """Frames whose values lie in several rows, each of which fills one of so many slots."""

    def __init__(self, rows: Rows, slots: np.ndarray, roles: dict[str, Role]) -> None:
        self.rows, self.slots, self.count = rows, slots, max(int(slots.max()) + 1, 2)
        self.members = _members(_frame_of_each_row(roles, slots))

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, frames: np.ndarray) -> np.ndarray:
        members = [self.members[frame] for frame in frames]
        rows, places = np.concatenate(members), np.repeat(np.arange(len(frames)), list(map(len, members)))
        order = np.argsort(rows)
        values = np.full((len(frames), self.count, self.rows.shape[1]), np.nan, np.float32)
        values[places[order], self.slots[rows[order]]] = self.rows[rows[order]]
        return values.reshape(len(frames), -1)


def _a_row_a_point(columns: Columns, roles: dict[str, Role]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's slot, and the header that the table would have with a row a frame."""
    naming = [roles[role] for role in ("part", "side", "point") if role in roles]
    slots = _groups([role.codes for role in naming])
    names = [
        "_".join(role[row] for role in naming) for row in np.unique(slots, return_index=True)[1].tolist()
    ]
    return slots, tuple(f"{name}_{columns.header[n].lower()}" for name in names for n in columns.values)


def _both_hands(hand: Placement, width: int) -> Placement:
    if hand.layout != BUILTIN["hand"]:
        raise UserError("it has a column for the hand's side, and its rows are not one hand each")
    right = np.where(hand.columns == ABSENT, ABSENT, hand.columns + width)
    return Placement(BUILTIN["hands"], np.concatenate([hand.columns, right]))


def _placed(named: Placement | None, rows: Rows | _Gathered, request: Request) -> Placement:
    """Where the names leave off, the geometry says."""
    if named and named.layout:
        return named
    sample = rows[sampled(len(rows))]
    if named is None:
        return by_geometry(sample, None, request.layout)
    values = 3 if (named.columns[:, 2] != ABSENT).all() else 2
    found = by_geometry(sample[:, named.columns[:, :values].ravel()], values, request.layout)
    return found._replace(columns=named.columns[found.columns[:, 0] // values])


def _items(roles: dict[str, Role], count: int) -> tuple[list[np.ndarray], bool]:
    """The frames of each clip, were the table a dataset, and whether it can be nothing else."""
    keys = [roles[role].codes for role in ("label", "signer", "split") if role in roles]
    ids = len(np.unique(roles["clip"].codes)) if "clip" in roles else 0
    numbers = next((roles[role].numbers for role in ("frame", "time", "time_ms") if role in roles), None)
    if 0 < ids < count:
        keys.append(roles["clip"].codes)
    if numbers is not None:
        keys.append(np.cumsum(np.diff(numbers, prepend=np.inf) < 0))
    elif not 0 < ids < count:
        keys.append(np.arange(count))
    varied = numbers is None and "label" in roles and len(roles["label"].texts) > 1
    return _members(_groups(keys)), varied or 1 < ids < count


def _times(roles: dict[str, Role], items: list[np.ndarray]) -> np.ndarray | None:
    for role, rate in [("time", 1), ("time_ms", 1000), ("frame", NOMINAL_RATE)]:
        if role in roles and np.isfinite(numbers := roles[role].numbers).any():
            if role != "frame":
                if (wrong := ~np.isfinite(numbers)).any():
                    raise UserError(
                        f"frame {wrong.argmax() + 1} has the time '{roles[role][wrong.argmax()]}'"
                    )
                return numbers / rate
            steps = np.diff(numbers, prepend=numbers[0] - 1)
            # Numbers that skip are dropped frames. Those that repeat or start again say nothing of time.
            steady = all((steps[frames[1:]] > 0).all() for frames in items)
            return (np.cumsum(np.where(steps > 0, steps, 1) if steady else np.ones(len(steps))) - 1) / rate
    return None


def _facts(roles: dict[str, Role]) -> dict[str, Any]:
    facts: dict[str, Any] = {"several_signers": "several_signers" in roles}
    if "origin" in roles:
        facts["origin"] = max(roles["origin"].texts)
    if "frame_width" in roles and "frame_height" in roles:
        width, height = (
            np.nanmax(roles[side].numbers, initial=0) for side in ("frame_width", "frame_height")
        )
        if min(width, height) >= 1:
            facts["frame_size" if "origin" in roles else "stated_size"] = int(width), int(height)
    return facts


def _read_rows(
    path: Path, request: Request, files: ExitStack
) -> tuple[Rows | _Gathered, Placement | None, dict[str, Role]]:
    """A table's values a frame, its named points, and each frame's other columns."""
    columns, rows, roles = read_columns(path, request, files)
    slots, named = None, columns.named
    if "point" in roles:
        slots, header = _a_row_a_point(columns, roles)
        named = None if request.listing else by_name(header, request.layout)
        # Such tables leave out the rows of a part that was never found.
        if named and roles.keys() & {"part", "side"}:
            named = named.within(HOLISTIC if "part" in roles else BUILTIN["hands"])
    elif (
        "side" in roles
        and roles.keys() & {"frame", "time", "time_ms"}
        and rows.shape[1] / len(BUILTIN["hand"]) in (2, 3)
    ):
        sides = np.array([text.lower().startswith(("r", "1")) for text in roles["side"].texts], int)
        slots = sides[roles["side"].codes]
        named = None if request.listing else _both_hands(_placed(named, rows, request), rows.shape[1])
    if slots is None:
        return rows, named, roles
    gathered = _Gathered(rows, slots, roles)
    firsts = np.array([members[0] for members in gathered.members])
    return gathered, named, {name: role.of_rows(firsts) for name, role in roles.items()}


def table_clips(path: Path) -> list[dict[str, str]]:
    """The label, signer and split of each clip in a table that holds a dataset."""
    with ExitStack() as files:
        rows, _, roles = _read_rows(path, Request(items=True, listing=True), files)
    if "label" not in roles:
        raise UserError("it holds landmarks and has no column `label`, so it is a clip and no dataset")
    told = {name: roles[name] for name in ("label", "signer", "split") if name in roles}
    return [{name: role[frames[0]] for name, role in told.items()} for frames in _items(roles, len(rows))[0]]


def open_landmark_table(path: Path, request: Request, files: ExitStack) -> Recording:
    rows, named, roles = _read_rows(path, request, files)
    placement, facts = _placed(named, rows, request), _facts(roles)
    items, is_dataset = _items(roles, len(rows))

    def frames(chosen: np.ndarray) -> Clip:
        clip = placement.clip(rows[chosen])
        vars(clip).update(facts)
        return clip

    return Recording(len(rows), frames, _times(roles, items), items, is_dataset)
