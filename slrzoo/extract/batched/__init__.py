"""The `batched` engine: MediaPipe Holistic's networks, with its graph as array code over many clips."""

import ctypes.util
import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from slrzoo.errors import ClipError, UserError, blaming, unknown
from slrzoo.extract.batched.networks import WEIGHTS, converted
from slrzoo.extract.batched.tracker import Backend, Tracker
from slrzoo.extract.recipes import DEVICE, LandmarkRecipe, Plan
from slrzoo.io.clip import Clip, Source
from slrzoo.io.video import Frame, read_frames
from slrzoo.layouts import HOLISTIC
from slrzoo.workers import WORKER_NUMBER, Executor, LocalExecutor

# Starting the GPU's workers takes as long as a core needs for so many clips.
_CLIPS_A_CORE_FOR_A_GPU = 16
_GPU_SLOTS, _GPU_JOB, _GPU_WORKER_BYTES = 64, 256, 4 * 2**30
# Processes take turns on a GPU, and a few are enough to keep it busy.
_WORKERS_A_GPU = 6
# A worker opens no more clips once their frames add up to this.
_OPEN_PIXELS = _GPU_SLOTS * 1280 * 720


def chosen_weights() -> str:
    return WEIGHTS


def _gpu_workers() -> int:
    """How many processes the GPUs have room for. With no driver, torch is not even imported."""
    if not ctypes.util.find_library("cuda" if os.name == "posix" else "nvcuda"):
        return 0
    import torch

    free = [torch.cuda.mem_get_info(number)[0] for number in range(torch.cuda.device_count())]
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
        torch.cuda.set_device(int(os.environ.get(WORKER_NUMBER, 0)) % torch.cuda.device_count())
        return TorchBackend(folder)
    from slrzoo.extract.batched.cpu import CpuBackend

    return CpuBackend(folder, reduced=device == "cpu")


@dataclass
class _Open:
    number: int
    frames: Iterator[Frame]
    size: tuple[int, int] = (0, 0)
    times: list[float] = field(default_factory=list)
    rows: list[np.ndarray] = field(default_factory=list)

    def clip(self) -> Clip:
        values = np.stack(self.rows)
        return Clip(values[..., :3], HOLISTIC, np.array(self.times), values[..., 3], self.size)


def track_all(
    sources: Sequence[Source], recipe: LandmarkRecipe, backend: Backend, slots: int
) -> Iterator[tuple[int, Clip | ClipError]]:
    """Each source's number with its clip, as they end. A slot that falls free takes the next clip."""
    tracker, waiting = Tracker(backend, slots, recipe.get("face", True)), deque(enumerate(sources))
    opened: dict[int, _Open] = {}
    while waiting or opened:
        frames: dict[int, Frame] = {}
        pixels = sum(clip.size[0] * clip.size[1] for clip in opened.values())
        for slot in range(slots):
            if new := (slot not in opened and waiting and pixels < _OPEN_PIXELS):
                number, source = waiting.popleft()
                opened[slot] = _Open(number, read_frames(source, recipe["max_side"]))
                tracker.reset(slot)
            if clip := opened.get(slot):
                outcome: Frame | Clip | ClipError
                try:
                    with blaming(sources[clip.number].path):
                        outcome = next(clip.frames, None) or clip.clip()
                except ClipError as error:
                    outcome = error
                if isinstance(outcome, Frame):
                    frames[slot], clip.size = outcome, outcome.size
                    pixels += clip.size[0] * clip.size[1] if new else 0
                else:
                    yield opened.pop(slot).number, outcome
        if frames:
            times, images, _ = zip(*frames.values(), strict=True)
            for slot, time, row in zip(frames, times, tracker.step(list(frames), images, times), strict=True):
                opened[slot].times.append(time)
                opened[slot].rows.append(row.copy())  # a view would keep the whole batch alive


def extract(
    sources: Sequence[Source], recipe: LandmarkRecipe, weights: Path, device: str
) -> Iterator[tuple[int, Clip | ClipError]]:
    import cv2

    cv2.setNumThreads(1)  # the workers fill the cores
    return track_all(sources, recipe, backend(weights, device), _GPU_SLOTS if device == "cuda" else 1)
