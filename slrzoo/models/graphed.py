"""Replay a training step as CUDA graphs. A small model's step is otherwise all launch overhead."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from slrzoo.data.batches import Batch

Step = Callable[[Batch], tuple[Tensor, Tensor]]


class _Step(nn.Module):
    def __init__(self, model: nn.Module, step: Step, names: list[str]) -> None:
        super().__init__()
        self.model, self.step, self.names = model, step, names

    def forward(self, *values: Tensor) -> tuple[Tensor, Tensor]:
        return self.step(dict(zip(self.names, values, strict=True)))


class GraphedStep:
    """Records `step` for the first batch's shapes. Other shapes run as usual."""

    def __init__(self, model: nn.Module, step: Step) -> None:
        self.model, self.step = model, step
        self.shapes: list[torch.Size] = []

    def _record(self, batch: Batch) -> None:
        # Recording leaves the parameters' gradient nodes on its own stream, which is harmless.
        torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)
        mixed = torch.is_autocast_enabled("cuda")
        with torch.autocast("cuda", torch.get_autocast_dtype("cuda"), mixed, cache_enabled=False):
            self.replay: Any = torch.cuda.make_graphed_callables(
                _Step(self.model, self.step, list(batch)),
                tuple(x.clone() for x in batch.values()),
                allow_unused_input=True,
            )

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        shapes = [values.shape for values in batch.values()]
        if not self.shapes:
            self._record(batch)
            self.shapes = shapes
        return self.replay(*batch.values()) if shapes == self.shapes else self.step(batch)
