"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch's own Muon cannot share one optimiser with AdamW, as Lightning's automatic loop needs, and it computes
in bf16, which many processors only emulate.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from slrzoo.models.precision import computes_bf16

_MOMENTUM = 0.95
# Five Newton-Schulz steps with these coefficients take singular values to between 0.7 and 1.2.
_STEPS, _A, _B, _C = 5, 3.4445, -4.775, 2.0315
# The size of a usual AdamW step, so that one rate suits both.
_STEP_SIZE = 0.2


def orthogonalised(matrices: Tensor) -> Tensor:
    """`[n, rows, columns]`, with no more rows than columns. Padding with zeros changes nothing."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(_STEPS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=_B, alpha=_C), matrices, beta=_A)
    return matrices


class _Stack:
    """Matrices that take their step together, each lying wide in one buffer."""

    def __init__(self, parameters: list[Tensor], bf16: bool) -> None:
        self.parameters = parameters
        shape = [max(side(parameter.shape) for parameter in parameters) for side in (min, max)]
        self.buffer = parameters[0].new_zeros(len(parameters), *shape)
        self.precision = torch.bfloat16 if bf16 and computes_bf16(self.buffer.device.type) else torch.float32
        self.gains = self.buffer.new_tensor([_STEP_SIZE * max(p.shape) ** 0.5 for p in parameters])[
            :, None, None
        ]
        self.views = [
            (place if p.shape[0] <= p.shape[1] else place.T)[: p.shape[0], : p.shape[1]]
            for place, p in zip(self.buffer, parameters, strict=True)
        ]

    def step(self, momenta: list[Tensor], lr: float, decay: float) -> None:
        gradients: Any = [parameter.grad for parameter in self.parameters]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_copy_(self.views, torch._foreach_lerp(gradients, momenta, _MOMENTUM))
        torch.mul(orthogonalised(self.buffer.to(self.precision)), self.gains, out=self.buffer)
        torch._foreach_mul_(self.parameters, 1 - lr * decay)
        torch._foreach_add_(self.parameters, self.views, alpha=-lr)


class MuonAdamW(torch.optim.AdamW):
    """Muon for the groups that say `muon`, which hold matrices, and AdamW for the others."""

    def __init__(self, *args: Any, bf16: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.bf16 = bf16
        self._known: dict[tuple[int, ...], _Stack] = {}

    def _stacks(self, group: dict[str, Any]) -> list[_Stack]:
        # A GPU gains by fewer calls, and a CPU by less padding.
        alike = defaultdict(list)
        for parameter in (parameter for parameter in group["params"] if parameter.grad is not None):
            alike[parameter.is_cuda or tuple(sorted(parameter.shape))].append(parameter)
        for parameters in alike.values():
            if (key := tuple(map(id, parameters))) not in self._known:
                self._known[key] = _Stack(parameters, self.bf16)
        return [self._known[tuple(map(id, parameters))] for parameters in alike.values()]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure and closure()
        with torch.no_grad():
            for group in (group for group in self.param_groups if group["muon"]):
                for stack in self._stacks(group):
                    for parameter in stack.parameters:
                        if not self.state[parameter]:
                            self.state[parameter] = {
                                "step": torch.zeros(()),
                                "momentum": torch.zeros_like(parameter),
                            }
                    stack.step(
                        [self.state[p]["momentum"] for p in stack.parameters],
                        group["lr"],
                        group["weight_decay"],
                    )
                    for parameter in stack.parameters:
                        parameter.grad = None  # so that AdamW passes it by
        super().step()
        return loss
