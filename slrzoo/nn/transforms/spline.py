"""Natural cubic splines through clips of any length, with no loop and no solver.

A spline's value is a weighted sum of the samples, with weights that fall by 3.7 a frame. Continuing a
clip by point reflection at each end gives the natural spline's ends.
"""

import math

import torch
from torch import Tensor

from slrzoo.nn.transforms.points import fill, presence
from slrzoo.nn.transforms.timing import nearest_frames

_POLE = math.sqrt(3) - 2
_REACH = 13  # frames each way, past which a weight is under 1e-7


def _cardinal(distance: Tensor) -> Tensor:
    """The cubic spline that is 1 at 0 and 0 at every other whole number."""
    whole = distance.abs().floor()
    t = distance.abs() - whole
    decay = (1 - 2 * (whole % 2)) * torch.exp(whole * math.log(-_POLE))
    central = 1 - (3 * _POLE + 3) * t**2 + (3 * _POLE + 2) * t**3
    return torch.where(whole == 0, central, 3 * decay * t * (1 - t) * (1 - (1 + _POLE) * t))


def _weights(times: Tensor, first: Tensor, last: Tensor, like: Tensor) -> Tensor:
    """`[batch, n, frames]`"""
    times, last = times - first[:, None], (last - first).float()[:, None, None]
    taps = times.floor()[..., None] + torch.arange(1 - _REACH, _REACH + 1, device=times.device)
    weights = _cardinal(times[..., None] - taps)
    turns = (taps / (2 * last.clamp(min=1))).floor()
    within = taps - turns * 2 * last.clamp(min=1)
    reflected = (within > last).float()
    frames = torch.minimum(within + reflected * 2 * (last - within), last).clamp(min=0)
    # Each whole turn adds twice the clip's rise, and a reflection turns about the last frame.
    to_first = (-2 * turns * weights).sum(2, keepdim=True)
    to_last = (2 * (turns + reflected) * weights).sum(2, keepdim=True)
    places = torch.cat([frames, 0 * to_first, last + 0 * to_last], 2).long() + first[:, None, None]
    shares = torch.cat([(1 - 2 * reflected) * weights, to_first, to_last], 2)
    return (times[..., None] * torch.zeros_like(like[:, None, :, 0])).scatter_add(2, places, shares)


def spline(values: Tensor, first: Tensor, last: Tensor, times: Tensor) -> Tensor:
    """`[batch, frames, columns]` at fractional frames `[batch, n]`, through the frames `first` to `last`.

    Near a gap, the nearest frame stands in.
    """
    weights = _weights(times, first, last, values)
    missing = weights.abs() @ (1 - fill(presence(values)))
    return torch.where(missing < 1e-5, weights @ fill(values), nearest_frames(values, times))
