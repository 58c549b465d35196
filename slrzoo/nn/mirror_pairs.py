"""Signs that are each other's mirror image, such as LEFT and RIGHT.

A model that serves both hands by mirroring cannot tell them apart. So it names the pair, and a linear rule
on the hands' paths chooses the side.
"""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from slrzoo.layouts import Layout
from slrzoo.nn.transforms.points import Pick, SelectPoints, fill, full_precision
from slrzoo.nn.transforms.space import BodyFrame, Mirror
from slrzoo.nn.transforms.timing import DOWN, FillGaps, SampleTimes, SelectAndTrim, interpolate

# A pair's `labels`, and the `weights` that give the log odds of the first.
Pair = dict[str, Any]
_FRAMES, _FINGER_GAIN = 8, 3.0
# The squared distance from one sign to the other's mirror image must be under this share of that to any
# other sign, and of the spread of their own clips, which is known from _ENOUGH clips on.
_NEARER, _ENOUGH = 0.3, 5
_LEAST_RIGHT, _SHARPEST = 0.75, 8.0


class HandPaths(nn.Module):
    """Raw landmarks to `[batch, 2, width]`: the hands' paths and shapes in each clip and its mirror image."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        hands = layout.hands or [(name,) for name in layout.pointers or layout.points]
        keys = [[name for name in hand if name in layout.key_points] or hand for hand in hands]
        self.trim = SelectAndTrim(layout, [name for hand in keys for name in hand], True)
        reads, self.axes = self.trim.reads, 3 if layout.depth == "metric" else 2
        self.times, self.mirror = SampleTimes(_FRAMES), Mirror(reads)
        self.prepare = nn.Sequential(BodyFrame(reads), FillGaps(_FRAMES, 1))
        self.hands = nn.ModuleList(Pick(reads, hand) for hand in keys)

    @full_precision
    def forward(self, landmarks: Tensor, lengths: Tensor) -> Tensor:
        landmarks, first, last = self.trim(landmarks, lengths)
        points = interpolate(landmarks, self.times(first, last))
        points, columns = self.prepare(torch.cat([points, self.mirror(points)], 2))[: self.axes], []
        for pick in self.hands:
            hand, hand_size = pick(points), cast(Pick, pick).count
            wrist, fingers = hand[:, :1], _FINGER_GAIN * (hand[:, 1:] - hand[:, :1])
            raised = (2 * (hand[1].mean(0, keepdim=True) + DOWN)).clamp(
                0, 1
            )  # a hand that is down is as none
            columns += [raised, raised * torch.cat([wrist, fingers / hand_size**0.5], 1).flatten(0, 1)]
        paths = fill(torch.cat(columns)).transpose(0, 1).flatten(1)
        return paths.reshape(2, -1, paths.shape[1]).transpose(0, 1)


def _side_rule(paths: Tensor, sides: Tensor) -> Tensor | None:
    """Ridge regression of the side (1 or -1) on what mirroring changes, if it holds for clips left out."""
    rows = paths[:, 0] - paths[:, 1]
    gram = rows.T @ rows
    solved = torch.linalg.solve(gram + (0.02 * gram.trace() + 1e-6) * torch.eye(len(gram)), rows.T)
    weights, leverage = solved @ sides, (rows * solved.T).sum(1)
    margins = sides * (rows @ weights - leverage * sides) / (1 - leverage)
    if (margins > 0).float().mean() < _LEAST_RIGHT:
        return None
    return weights * (2 * margins.mean() / margins.var()).clamp(1, _SHARPEST)


def find_pairs(labels: Sequence[str], paths: Tensor) -> list[Pair]:
    """From each training clip's label and its `HandPaths`."""
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    names, targets = list(numbers), torch.tensor([numbers[label] for label in labels])
    counts = targets.bincount()
    sums = paths.new_zeros(len(names), *paths.shape[1:]).index_add(0, targets, paths)
    means, images = (sums / counts[:, None, None]).unbind(1)
    spread = targets.bincount((paths[:, 0] - means[targets]).square().sum(1)) / (counts - 1)
    # The means of few clips lie apart by chance, and that much is taken off.
    chance, spread = (
        torch.where(counts >= _ENOUGH, x, y) for x, y in ((spread / counts, 0), (spread, torch.inf))
    )
    direct, mirrored = (torch.cdist(means, x) ** 2 - chance - chance[:, None] for x in (means, images))
    partners = mirrored.clone().fill_diagonal_(torch.inf).argmin(1).tolist()
    pairs = []
    for a, b in enumerate(partners):
        if a < b and partners[b] == a:
            others = torch.stack([direct[[a, b]], mirrored[[a, b]]])
            others[:, :, [a, b]] = torch.inf
            chosen = (targets == a) | (targets == b)
            if mirrored[a, b].clamp(min=0) < _NEARER * min(others.min(), direct[a, b], spread[a] + spread[b]):
                weights = _side_rule(paths[chosen], torch.where(targets[chosen] == a, 1.0, -1.0))
                pairs += [] if weights is None else [{"labels": [names[a], names[b]], "weights": weights}]
    return pairs


class ChooseSide(nn.Module):
    """Shares out the joint probability of each pair, by its rule."""

    members: Tensor
    order: Tensor
    weights: Tensor

    def __init__(self, layout: Layout, read: Layout, labels: list[str], pairs: Sequence[Pair]) -> None:
        super().__init__()
        self.select, self.paths = SelectPoints(layout, read), HandPaths(read)
        members = torch.tensor([[labels.index(label) for label in pair["labels"]] for pair in pairs]).T
        order = torch.arange(len(labels))
        order[members.flatten()] = len(labels) + torch.arange(members.numel())
        weights = torch.stack([pair["weights"] for pair in pairs], 1)
        for name, values in {"members": members, "order": order, "weights": weights}.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, logits: Tensor, inputs: Mapping[str, Tensor]) -> Tensor:
        if "landmarks" in inputs:
            paths = self.paths(self.select(inputs["landmarks"]), inputs["lengths"])
        elif (paths := inputs.get("hand_paths")) is None:  # an embedding file holds these in their place
            return logits
        odds, joint = (paths[:, 0] - paths[:, 1]) @ self.weights, logits[:, self.members].logsumexp(1)
        shared = [joint - functional.softplus(-odds), joint - functional.softplus(odds)]
        return torch.cat([logits, *shared], 1).index_select(1, self.order)
