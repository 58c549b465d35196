"""The `batched` engine: MediaPipe Holistic's networks, with its graph as array code over many clips."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slrzoo.devices import gpu_count, has_gpu_driver, worker_gpu
from slrzoo.errors import ClipError, UserError, blaming, unknown
from slrzoo.extract.batched.networks import WEIGHTS, converted
from slrzoo.extract.batched.people import Found, signer_in
from slrzoo.extract.batched.portable import cpu_backend
from slrzoo.extract.batched.scenes import Scene, Scenes
from slrzoo.extract.batched.smoothing import filled
from slrzoo.extract.batched.tracker import Backend
from slrzoo.extract.recipes import DEVICE, LandmarkRecipe, Plan
from slrzoo.io.clip import Clip, Source
from slrzoo.io.video import Frame, read_frames, stated_seconds
from slrzoo.layouts import HOLISTIC
from slrzoo.workers import Executor, LocalExecutor

# Starting the GPU's workers takes as long as a core needs for so many clips.
_CLIPS_A_CORE_FOR_A_GPU = 16
_GPU_SLOTS, _GPU_JOB, _GPU_WORKER_BYTES = 64, 256, 4 * 2**30
# Processes take turns on a GPU, and a few are enough to keep it busy.
_WORKERS_A_GPU = 6
# A worker opens no more clips once their frames add up to this.
_OPEN_PIXELS = _GPU_SLOTS * 1280 * 720
# However low the `rate`, so many frames of a clip are looked at.
_FEWEST_FRAMES = 16


def chosen_weights() -> str:
    return WEIGHTS


def _gpu_workers() -> int:
    """How many processes the GPUs have room for. With no driver, torch is not even imported."""
    if not has_gpu_driver():
        return 0
    import torch

    free = [torch.cuda.mem_get_info(number)[0] for number in range(gpu_count())]
    return len(free) * min(min(free, default=0) // _GPU_WORKER_BYTES, _WORKERS_A_GPU)


def plan(recipe: LandmarkRecipe, clips: int, executor: Executor) -> Plan:
    """On a GPU, each of several processes decodes its own clips while the others' networks run."""
    if recipe["weights"] != WEIGHTS:
        raise UserError(
            "The model's landmarks come from other networks than this slrzoo has. Upgrade slrzoo."
        )
    if (device := os.environ.get(DEVICE) or "auto") not in (devices := ("auto", "cpu", "cpu-fp32", "cuda")):
        raise unknown(DEVICE, device, devices)
    if isinstance(executor, LocalExecutor):
        worth_it = device == "auto" and clips >= _CLIPS_A_CORE_FOR_A_GPU * executor.slots()
        if (worth_it or device == "cuda") and (room := _gpu_workers()):
            workers = min(executor.slots(), room, -(-clips // _GPU_SLOTS))
            rounds = -(-clips // (workers * _GPU_JOB))
            return Plan(converted(), LocalExecutor(workers), -(-clips // (workers * rounds)), "cuda")
    if device == "cuda":
        raise UserError(f"{DEVICE} is cuda, which needs local workers and a GPU with 4 GB free.")
    return Plan(converted(), executor, 1, "cpu" if device == "auto" else device)


@cache
def backend(folder: Path, device: str) -> Backend:
    if device == "cuda":
        import torch

        from slrzoo.extract.batched.gpu import TorchBackend

        torch.set_num_threads(1)
        torch.cuda.set_device(worker_gpu())
        return TorchBackend(folder)
    return cpu_backend(folder, reduced=device == "cpu")


def _rate(source: Source, recipe: LandmarkRecipe) -> float:
    """A cut is read whole, since it may hold many signs of continuous signing, each a few frames long."""
    if (rate := recipe.get("rate")) and source[1:] == (None, None):
        with suppress(ClipError), blaming(source.path):  # reading its frames will tell what is wrong
            if seconds := stated_seconds(Path(source.path)):
                return max(rate, _FEWEST_FRAMES / seconds)
    return np.inf


class _Reading(NamedTuple):
    """One pass over a source. A second pass has the `known` signer."""

    number: int
    known: np.ndarray | None = None


@dataclass
class _Open:
    reading: _Reading
    frames: Iterator[Frame]
    scene: Scene
    quick: bool
    size: tuple[int, int] = (0, 0)
    times: list[float] = field(default_factory=list)
    # What was found in the frames that were looked at, by their number.
    found: dict[int, Found] = field(default_factory=dict)

    def advance(self) -> Frame | Clip | _Reading:
        """The next frame to look at. After the last comes the clip, or how to read it again."""
        for frame in self.frames:
            self.size = frame.size
            self.times.append(frame.time)
            if frame.pixels.size:
                return frame
        signer, times = signer_in(list(self.found.values())), np.array(self.times)
        if signer.missed is not None and self.reading.known is None:
            return self.reading._replace(known=signer.missed)
        values = filled(signer.rows, times[list(self.found)], times)
        # A quick look misses too much movement to rule out that a second person signs.
        company = self.quick and any(sum(p.has_face for p in found) > 1 for found in self.found.values())
        several = signer.several or company
        return Clip(values[..., :3], HOLISTIC, times, values[..., 3], self.size, several_signers=several)


def track_all(
    sources: Sequence[Source], recipe: LandmarkRecipe, backend: Backend, slots: int
) -> Iterator[tuple[int, Clip | ClipError]]:
    """Each source's number with its clip, as they end. A slot that falls free takes the next clip."""
    face, lite = recipe.get("face") is not False, bool(recipe.get("lite"))
    scenes = Scenes(backend, slots, face, sparse=bool(recipe.get("rate")), lite=lite)
    waiting = deque(map(_Reading, range(len(sources))))
    opened: dict[int, _Open] = {}
    while waiting or opened:
        frames: list[tuple[_Open, Frame]] = []
        pixels = sum(clip.size[0] * clip.size[1] for clip in opened.values())
        for slot in range(slots):
            if new := (slot not in opened and waiting and pixels < _OPEN_PIXELS):
                reading = waiting.popleft()
                scene = scenes.open(slot, _rate(sources[reading.number], recipe), reading.known)
                video = read_frames(sources[reading.number], recipe["max_side"], scene.wants)
                opened[slot] = _Open(reading, video, scene, quick=lite)
            if not (clip := opened.get(slot)):
                continue
            outcome: Frame | Clip | _Reading | ClipError
            try:
                with blaming(sources[clip.reading.number].path):
                    outcome = clip.advance()
            except ClipError as error:
                outcome = error
            if isinstance(outcome, Frame):
                frames.append((clip, outcome))
                pixels += clip.size[0] * clip.size[1] if new else 0
                continue
            del opened[slot]
            if isinstance(outcome, _Reading):
                waiting.appendleft(outcome)
            else:
                yield clip.reading.number, outcome
        if frames:
            views = [(clip.scene, frame.pixels, frame.time) for clip, frame in frames]
            for (clip, _), found in zip(frames, scenes.step(views), strict=True):
                clip.found[len(clip.times) - 1] = found


def extract(
    sources: Sequence[Source], recipe: LandmarkRecipe, weights: Path, device: str
) -> Iterator[tuple[int, Clip | ClipError]]:
    return track_all(sources, recipe, backend(weights, device), _GPU_SLOTS if device == "cuda" else 1)
