import os

import torch

from slrzoo import devices


def test_a_gpu_that_torch_counts_but_cannot_use_gives_one_note_and_the_cpu(monkeypatch):
    def no_kernel(*args, **options):
        raise RuntimeError("CUDA error: no kernel image is available\nAdvice on debugging")

    notes = []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr(devices.log, "warning", lambda text, cause: notes.append(cause))
    devices.gpu_count.cache_clear()
    try:
        assert [devices.default_device(), devices.accelerator(), devices.accelerator("cuda")] == [
            "cpu",
            "cpu",
            "cuda",
        ]
    finally:
        devices.gpu_count.cache_clear()
    assert (
        notes == ["CUDA error: no kernel image is available"] and os.environ["CUDA_VISIBLE_DEVICES"] == "-1"
    )
