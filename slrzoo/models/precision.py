"""Which devices gain by bf16."""

import torch


def computes_bf16(device: str) -> bool:
    """Whether the `cpu` or `cuda` device has instructions for it. Others emulate it, slowly."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
