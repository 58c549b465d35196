"""Synthetic holistic landmarks, for the quickstart and the tests. A score on them is evidence of nothing."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from slrzoo.datasets.corpus import Corpus
from slrzoo.errors import UserError, require_range
from slrzoo.io.clip import Clip
from slrzoo.io.files import cache_folder
from slrzoo.io.numpy_files import write_npz
from slrzoo.io.tables import write_table
from slrzoo.layouts import HOLISTIC

VERSION = 1
# The signer's left side, in shoulder widths from between the shoulders, y down.
_TRUNK = {
    "nose": (0, -0.6),
    "left_eye": (0.1, -0.72),
    "left_ear": (0.24, -0.66),
    "mouth_left": (0.08, -0.48),
    "left_shoulder": (0.5, 0),
    "left_hip": (0.33, 1.4),
}
_REST = np.array([0.55, 1.35])


@dataclass
class _Signer:
    size: float
    reach: float
    speed: float
    position: np.ndarray
    left_handed: bool


def _hand(curls: np.ndarray, turn: float) -> np.ndarray:
    """`[21, 3]` from the wrist, for five fingers curled from 0 (straight) to 1."""
    points = [np.zeros(3)]
    for finger, curl in enumerate(curls):
        fan, joint = turn + 0.25 * (finger - 2), np.zeros(3)
        for bend, size in zip(curl * np.arange(4), (0.2, 0.09, 0.06, 0.05), strict=True):
            joint = joint + size * np.array(
                [np.sin(fan) * np.cos(bend), -np.cos(fan) * np.cos(bend), -np.sin(bend)]
            )
            points.append(joint)
    return np.array(points)


def _clip(sign: int, signer: _Signer, random: np.random.Generator) -> Clip:
    form = np.random.default_rng([VERSION, sign])
    centre, radii = form.uniform([0, -0.5], [0.6, 0.6]), form.uniform(-0.35, 0.35, 2)
    loops, phase, two_handed = form.choice([0.5, 1, 2]), form.uniform(0, 6), form.random() < 0.4
    shape = _hand(form.integers(0, 2, 5) + random.normal(0, 0.1, 5), form.uniform(-1, 1))

    frames = int(random.uniform(26, 38) / signer.speed)
    time = np.linspace(-0.15, 1.15, frames)[:, None]
    raised = np.clip(np.minimum(time, 1 - time) * 6, 0, 1)
    angle = 2 * np.pi * loops * time + [0, phase]
    path = signer.reach * (centre + random.normal(0, 0.05, 2) + radii * np.sin(angle))

    points = np.full((frames, len(HOLISTIC), 3), np.nan)

    def place(name: str, xy: Any) -> None:
        points[:, HOLISTIC.index[name], :2], points[:, HOLISTIC.index[name], 2] = xy, 0

    for side, flip in (("left", 1), ("right", -1)):
        for name, (x, y) in _TRUNK.items():
            place(name.replace("left", side), (flip * x, y))
        active = two_handed or signer.left_handed == (side == "left")
        wrist = _REST + raised * active * (path - _REST)
        place(f"{side}_wrist", wrist * [flip, 1])
        place(f"{side}_elbow", (0.35 * wrist + [0.5, 0.45]) * [flip, 1])
        hand = (np.pad(wrist, ((0, 0), (0, 1)))[:, None] + shape) * [flip, 1, 1]
        hand[(raised[:, 0] * active < 0.3) | (random.random(frames) < 0.08)] = np.nan
        points[:, HOLISTIC.indices(HOLISTIC.parts[f"{side}_hand"])] = hand
    lips = HOLISTIC.parts["mouth"]
    for name, around in zip(lips, np.linspace(0, 2 * np.pi, len(lips), endpoint=False), strict=True):
        place(name, (-0.09 * np.cos(around), -0.48 - 0.03 * np.sin(around)))
    points = (points + random.normal(0, 0.008, points.shape)) * signer.size + signer.position
    return Clip(points, HOLISTIC, times=np.arange(frames) / 25, recipe={"engine": "synthetic"})


def write_synthetic(root: Path, signs: int = 8, signers: int = 6, repeats: int = 4, seed: int = 0) -> Path:
    """Write a dataset of made-up signs by signers who differ in build, speed, position and handedness."""
    random, rows = np.random.default_rng(seed), []
    for number in range(signers):
        size, reach, speed = random.uniform([0.2, 0.85, 0.7], [0.35, 1.15, 1.4])
        signer = _Signer(size, reach, speed, random.uniform([0.4, 0.4, 0], [0.6, 0.5, 0]), number % 3 == 2)
        for sign, repeat in np.ndindex(signs, repeats):
            label, name = f"synthetic_{sign + 1}", f"s{number + 1}"
            rows.append((f"{label}/{name}_{repeat + 1}.npz", label, name))
            write_npz(root / rows[-1][0], _clip(sign, signer, random))
    write_table(root / "manifest.csv", ("path", "label", "signer"), rows)
    return root


class SyntheticSigns(Corpus):
    """Generated clips, written to `root` (by default the cache) unless they are there already."""

    def __init__(self, signs: int = 8, signers: int = 6, repeats: int = 4, **kwargs: Any) -> None:
        """
        Args:
            signs: How many made-up signs.
            signers: How many made-up signers.
            repeats: Clips of each sign by each signer.
        """
        super().__init__(**kwargs)
        require_range(
            "Each of `data.signs`, `data.signers` and `data.repeats`", min(signs, signers, repeats), 1
        )
        self.size = signs, signers, repeats

    @cached_property
    def location(self) -> Path:
        locks = cache_folder("synthetic")
        root = Path(self.root or locks / "-".join(map(str, (VERSION, *self.size)))).expanduser()
        locks.mkdir(parents=True, exist_ok=True)
        with FileLock(locks / ".lock"):
            if not (root / "manifest.csv").exists():
                if root.exists() and any(root.iterdir()):
                    raise UserError(f"{root} is not empty. Synthetic clips need a folder of their own.")
                root.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=root.parent, prefix=".partial-") as scratch:
                    write_synthetic(Path(scratch, "clips"), *self.size).replace(root)
        return root
