"""Random changes that keep a sign's meaning. Each does nothing outside training."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from slrzoo.layouts import Layout
from slrzoo.nn.transforms.points import Pick, fill
from slrzoo.nn.transforms.space import Mirror


def _uniform(like: Tensor, *shape: int) -> Tensor:
    """Values between -1 and 1."""
    return torch.rand(*shape, device=like.device) * 2 - 1


def _members(layout: Layout, groups: list[tuple[str, ...]]) -> Tensor:
    """`[groups, points]`: 1 where the point belongs to the group."""
    members = torch.zeros(len(groups), len(layout))
    for row, names in zip(members, groups, strict=True):
        row[layout.indices(names)] = 1
    return members


class RandomMirror(nn.Module):
    def __init__(self, layout: Layout, chance: float) -> None:
        super().__init__()
        self.mirror, self.chance = Mirror(layout), chance

    def forward(self, points: Tensor) -> Tensor:
        if not (self.training and self.chance):
            return points
        chosen = torch.rand(points.shape[2], 1, device=points.device) < self.chance
        return torch.where(chosen, self.mirror(points), points)


class RandomAffine(nn.Module):
    """Turn, stretch, shear and shift the body, and each fingered hand again about its wrist."""

    def __init__(self, layout: Layout, strength: float) -> None:
        super().__init__()
        self.strength, self.metric = strength, layout.depth == "metric"
        self.hands = nn.ModuleList(Pick(layout, hand) for hand in layout.fingered_hands)

    def _change(self, points: Tensor, turn_in_depth: bool) -> Tensor:
        """Apply one random linear map to each clip."""
        clips = points.shape[2]
        spin = (_uniform(points, clips, 3, 3) * 0.25 * self.strength).triu(1)
        distortion = _uniform(points, clips, 3, 3) * 0.1 * self.strength
        if not turn_in_depth:
            for across_depth in (spin[:, :, 2], distortion[:, :2, 2], distortion[:, 2, :2]):
                across_depth.zero_()
        zoom = 1 + _uniform(points, clips, 1, 1) * 0.15 * self.strength
        # Rodrigues' formula. Unlike matrix_exp it never waits for the device, so a CUDA graph can hold it.
        angle, spin = spin.square().sum((1, 2), keepdim=True).sqrt() + 1e-6, spin - spin.mT
        turn = angle.sin() / angle * spin + (1 - angle.cos()) / angle**2 * (spin @ spin)
        matrix = (torch.eye(3, device=points.device) + turn + distortion) * zoom
        by_x, by_y, by_z = (
            matrix.permute(1, 2, 0)[:, :, None, :, None].expand(-1, -1, -1, -1, points.shape[3]).contiguous()
        )
        return points[0] * by_x + points[1] * by_y + points[2] * by_z

    def forward(self, points: Tensor) -> Tensor:
        if not (self.training and self.strength):
            return points
        points = self._change(points, self.metric)
        points = points + _uniform(points, 3, 1, points.shape[2], 1) * 0.1 * self.strength
        for pick in self.hands:
            assert isinstance(pick, Pick)
            hand = pick(points)
            wrist = fill(hand[:, :1])
            moved = wrist + self._change(hand - wrist, self.metric)
            points.index_copy_(1, pick.positions, moved)
        return points


class RandomDrop(nn.Module):
    """Lose a hand for single frames, and whole parts for a clip, as trackers do."""

    hands: Tensor
    parts: Tensor
    part_chances: Tensor

    def __init__(self, layout: Layout, frames: float, parts: Mapping[str, float]) -> None:
        super().__init__()
        chances = {part: chance for part, chance in parts.items() if part in layout.parts}
        self.frame_chance = frames
        self.register_buffer("hands", _members(layout, layout.hands), persistent=False)
        self.register_buffer("parts", _members(layout, [layout.parts[p] for p in chances]), persistent=False)
        self.register_buffer("part_chances", torch.tensor(list(chances.values())), persistent=False)

    def forward(self, points: Tensor) -> Tensor:
        if not (self.training and (self.frame_chance or len(self.parts))):
            return points
        clips, frames = points.shape[2:]
        hands = torch.rand(clips, frames, len(self.hands), device=points.device) < self.frame_chance
        parts = torch.rand(clips, 1, len(self.parts), device=points.device) < self.part_chances
        lost = hands.float() @ self.hands + parts.float() @ self.parts
        return points + torch.where(lost > 0, torch.nan, 0.0).permute(2, 0, 1)
