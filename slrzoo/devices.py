"""Where torch computes. Nothing else chooses a device, and importing this module imports no torch."""

import ctypes.util
import logging
import os
from functools import cache

from slrzoo.workers import WORKER_NUMBER

log = logging.getLogger(__name__)


def _own_gpu(count: int) -> int:
    return int(os.environ.get("LOCAL_RANK") or os.environ.get(WORKER_NUMBER) or 0) % count


def has_gpu_driver() -> bool:
    """Known without importing torch, which takes seconds."""
    return bool(ctypes.util.find_library("cuda" if os.name == "posix" else "nvcuda"))


@cache
def gpu_count() -> int:
    """The CUDA GPUs that torch can compute on. It also counts those that its build or the driver rule out."""
    import torch

    if not (count := torch.cuda.device_count()):
        return 0
    try:
        torch.ones(1, device=f"cuda:{_own_gpu(count)}").add(1).item()
    except RuntimeError as error:
        log.warning("Using the CPU, since torch cannot use the GPU: %s", str(error).strip().split("\n")[0])
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # so that Lightning and the workers do not try it either
        return 0
    return count


def worker_gpu() -> int:
    """The number of the GPU for this process, where several workers share the machine's."""
    return _own_gpu(gpu_count())


def default_device() -> str:
    """`cuda` or `cpu`, for work outside a Trainer."""
    return "cuda" if gpu_count() else "cpu"


def accelerator(wanted: str = "auto") -> str:
    """What a Trainer's `auto` or `gpu` stands for: `cuda`, `mps` or `cpu`. Other names stay as they are."""
    if wanted not in ("auto", "gpu"):
        return wanted
    import torch

    if gpu_count():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu" if wanted == "auto" else wanted
