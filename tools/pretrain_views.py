"""Pairs of clips for pretraining: one sign by two signers, changed as bodies, cameras and trackers differ.

Some pairs show a sign that WLASL lacks, composed of two that it has. All of it runs on the device with
fixed shapes, so that a CUDA graph can hold it. Points are `[3, points, batch, frames]`, in shoulder widths
with y up, and a pair is two neighbouring clips.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from pretrain_clips import POINTS
from torch import Tensor, nn

from slrzoo.nn.transforms.general import ARMS, EYES, MOUTH, GeneralFeatures
from slrzoo.nn.transforms.points import clip_mean, fill, length
from slrzoo.nn.transforms.space import BodyFrame, LeadRight, Mirror
from slrzoo.nn.transforms.timing import ActiveSpan, FillGaps, interpolate

# The strength of each change, or the share of clips that get it.
Settings = dict[str, Tensor]
BODY, HAND, PARTNERS = len(POINTS) - len(POINTS.part("hands")), len(POINTS.hands[0]), 16
COMPOSED = ("other_shapes", "other_half", "other_hand", "held", "several", "stub")


class Batch(NamedTuple):
    """`targets` is `[batch, signs]`, split between a composed sign's sources. Equal `keys` are one sign.

    `whole` is 1 for one whole sign, -1 for several or a scrap of one, and 0 where that is a matter of view.
    """

    features: Tensor
    targets: Tensor
    keys: Tensor
    whole: Tensor


def active_spans(landmarks: list[np.ndarray], device: torch.device) -> Tensor:
    """`[clips, 2]`: the first and last frame of signing."""
    span, found = ActiveSpan(POINTS).to(device), []
    for start in range(0, len(landmarks), 512):
        clips = [torch.from_numpy(clip) for clip in landmarks[start : start + 512]]
        padded = nn.utils.rnn.pad_sequence(clips, batch_first=True).to(device).float()
        found.append(torch.stack(span(padded, torch.tensor(list(map(len, clips)), device=device)), 1))
    return torch.cat(found)


def _partners(table: pd.DataFrame, targets: np.ndarray) -> np.ndarray:
    """`[clips, PARTNERS]`: clips that share a label with each, by other signers where there are any."""
    random, signers = np.random.default_rng(0), pd.factorize(table["signer"])[0]
    members, partners = [np.flatnonzero(column) for column in targets.T], []
    for row, signer in enumerate(signers):
        alike = np.concatenate([members[sign] for sign in np.flatnonzero(targets[row])])
        others = alike[signers[alike] != signer]
        partners.append(np.resize(random.permutation(others if len(others) else alike), PARTNERS))
    return np.stack(partners)


def _split(points: Tensor) -> tuple[Tensor, Tensor]:
    """The body, and the hands as `[3, 2, points, batch, frames]`."""
    return points[:, :BODY], points[:, BODY:].unflatten(1, (2, HAND))


def _joined(body: Tensor, hands: Tensor) -> Tensor:
    return torch.cat([body, hands.flatten(1, 2)], 1)


def _lost(points: Tensor, where: Tensor) -> Tensor:
    return torch.where(where, torch.nan, points)


def _or(points: Tensor, fallback: Tensor) -> Tensor:
    return torch.where(points.isnan(), fallback, points)


def _turned(points: Tensor, angles: Tensor) -> Tensor:
    """By small angles about x, y and z in turn."""
    x, y, z = points
    cos, sin = angles.cos(), angles.sin()
    y, z = cos[0] * y - sin[0] * z, sin[0] * y + cos[0] * z
    z, x = cos[1] * z - sin[1] * x, sin[1] * z + cos[1] * x
    return torch.stack([cos[2] * x - sin[2] * y, sin[2] * x + cos[2] * y, z])


class Views(nn.Module):
    """Draws batches from the clips of `table`. A video's copies are one clip, with all their labels."""

    def __init__(
        self,
        table: pd.DataFrame,
        landmarks: list[np.ndarray],
        labels: list[str],
        frames: int,
        pairs: int,
        device: torch.device,
    ) -> None:
        super().__init__()
        kept = table.drop_duplicates(["dataset", "video"])
        videos, codes = np.unique(table["video"], return_inverse=True)
        named = np.zeros((len(videos), len(labels)), bool)
        named[codes, pd.Index(labels).get_indexer(table["label"])] = True
        named = named[np.searchsorted(videos, kept["video"])]
        clips = [landmarks[row] for row in kept.index]
        lengths = torch.tensor(list(map(len, clips)), device=device)
        self.frames, self.pairs, self.device = frames, pairs, device
        self.landmarks = torch.from_numpy(np.concatenate(clips)).to(device).float()
        self.starts, self.lengths = lengths.cumsum(0) - lengths, lengths
        self.spans = active_spans(clips, device).float()
        self.partners = torch.from_numpy(_partners(kept, named)).to(device)
        self.targets = nn.functional.normalize(torch.from_numpy(named).to(device).float(), 1)
        self.signs = self.targets.argmax(1)
        self.signers = torch.from_numpy(pd.factorize(kept["signer"])[0]).to(device)
        self.lead, self.mirror, self.frame = LeadRight(POINTS), Mirror(POINTS), BodyFrame(POINTS)
        self.bridge, self.fill = FillGaps(frames, frames), FillGaps(frames, frames // 5)
        self.features = GeneralFeatures(POINTS)
        self.grid = torch.linspace(0, 1, frames, device=device)
        self.y_down = torch.tensor([1.0, -1.0, 1.0], device=device).view(3, 1, 1, 1)
        self.flat = self.y_down.new_tensor([1, 1, 0]).view(3, 1, 1, 1)
        self.head, self.mouth = self._among(*EYES, *MOUTH), self._among(*MOUTH)
        self.forearms = self._among(*(name for name in ARMS if name not in POINTS.shoulders))
        self.arms = self.forearms | self._among(*POINTS.part("hands"))
        self.weak_arm = self._among("left_elbow", "left_wrist", *POINTS.hands[0])
        self.wrists = torch.tensor(POINTS.indices(["left_wrist", "right_wrist"]), device=device)
        # How far each point of the body follows the left hand, and the right.
        self.follows = torch.stack(
            [self._among(f"{side}_wrist") + 0.5 * self._among(f"{side}_elbow") for side in ("left", "right")]
        )[:, :BODY]
        self.to(device)

    def _among(self, *names: str) -> Tensor:
        return torch.tensor([name in names for name in POINTS.points], device=self.device)[:, None, None]

    def _uniform(self, *shape: int) -> Tensor:
        """`[*shape, batch, 1]`, from 0 to 1."""
        return torch.rand(*shape, 2 * self.pairs, 1, device=self.device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(*shape, 2 * self.pairs, 1, device=self.device)

    def _drift(self, *shape: int) -> Tensor:
        """`[*shape, batch, frames]`: noise that changes slowly."""
        return sum(self._normal(*shape) * (k * torch.pi * self.grid).cos() / k for k in (1, 2, 3))

    def _shared(self) -> Tensor:
        """As `_uniform`, and equal within each pair."""
        return torch.rand(self.pairs, 1, device=self.device).repeat_interleave(2, 0)

    def _sample(self, rows: Tensor, held: Tensor, stub: Tensor, s: Settings) -> Tensor:
        """The clips between loose or tight bounds, at an uneven pace."""
        first, last = self.spans[rows].T[..., None]
        inwards = (0.42 * self._uniform(2) - 0.14) * s["crop"]
        early = self._uniform() < 0.5
        scrap = torch.where(
            torch.stack([~early, early]), 0.72 + 0.2 * self._uniform(), -0.1 * self._uniform()
        )
        inwards = torch.where(stub, scrap, inwards) * (last - first)
        start, end = (
            (first + inwards[0]).clamp(min=0),
            (last - inwards[1]).minimum(self.lengths[rows, None] - 1),
        )
        pace = (0.35 * s["pace"] * self._drift()).exp().cumsum(1)
        done = (pace - pace[:, :1]) / (pace[:, -1:] - pace[:, :1])
        times = start + done * (end - start)
        moment = first + (last - first) * (0.3 + 0.35 * self._shared() + 0.05 * self._uniform())
        times = torch.where(held, moment, times).clamp(min=0).minimum(self.lengths[rows, None] - 1)
        points = interpolate(self.landmarks[None], (times + self.starts[rows, None]).view(1, -1))
        body, hands = _split(self.frame(self.lead(points.reshape(3, -1, len(rows), self.frames))))
        # wlasl2000 loses the face behind a hand, which would give away signs that touch it.
        return _joined(self.bridge(body) * self.flat, hands)

    def _with_shapes(self, points: Tensor, donors: Tensor, chosen: Tensor) -> Tensor:
        (body, hands), (_, given) = _split(points), _split(donors)
        placed = given - given.mean(2, keepdim=True) + hands.mean(2, keepdim=True)
        return _joined(body, torch.where(chosen, _or(placed, hands), hands))

    def _in_a_row(self, points: Tensor) -> Tensor:
        """A stretch of three clips with no rest between them: two halves, two signs or more."""
        edge, move = self.frames // 8, self.frames / 5
        inner = self.frames - 2 * edge
        first = points[:, :, ::2, edge:-edge].repeat_interleave(2, 2)
        row = torch.cat([first.roll(step, 2) for step in (0, 2, 4)], 3)
        start = 0.65 * inner * self._uniform()
        end = (1.4 + 1.6 * self._uniform() ** 2) * (inner - 1 + move) - move
        times = start + self.grid * (end - start)
        times = times - (1 - 1 / move) * sum(
            (times - (n * (inner - 1 + move) - move)).clamp(0, move) for n in (1, 2)
        )
        earlier = times.floor().clamp(max=3 * inner - 2)
        near, far = (row.gather(3, (earlier + step).long().expand_as(points)) for step in (0, 1))
        return torch.where(self.arms, near + (times - earlier) * fill(far - near), points)

    def _other_signer(self, points: Tensor, s: Settings) -> Tensor:
        """Other fingers, wrists, reach and build."""
        body, hands = _split(points)
        wrist, fingers = hands[:, :, :1], hands[:, :, 1:].unflatten(2, (5, 4))
        bones = fingers.diff(dim=3, prepend=wrist[:, :, None].expand(-1, -1, 5, -1, -1, -1))
        bent = 0.06 * self._normal(3, 2, 5, 4) + 0.03 * torch.randn_like(bones)
        bones = bones * (1 + 0.08 * s["fingers"] * self._normal(5, 4)) + s["fingers"] * bent * length(bones)
        shape = torch.cat([torch.zeros_like(wrist), bones.cumsum(3).flatten(2, 3)], 2)
        centre = shape.mean(2, keepdim=True)
        angles = s["turn"] * (0.15 * self._normal(3, 2, 1) + 0.06 * self._drift(3, 2, 1))
        shape = _turned(shape - centre, angles) * (0.1 * s["build"] * self._normal()).exp()
        place = wrist + centre
        reach = (place - clip_mean(place)) * (0.2 * self._normal() + 0.1 * self._normal(3, 1, 1))
        shift = 0.06 * self._normal(3, 1, 1) + 0.025 * self._normal(3, 2, 1) + 0.025 * self._drift(3, 1, 1)
        moved = s["reach"] * (fill(reach) + shift) * self.flat[..., None]
        body = body + (moved * self.follows).sum(1)
        build = (
            0.03 * self._normal(3, 1) * self.head[:BODY] + 0.06 * self._normal(3, BODY) * ~self.head[:BODY]
        )
        body = body + s["build"] * (build + 0.008 * self._normal(3, BODY)) * self.flat
        return _joined(body, place + moved + shape)

    def _other_camera(self, points: Tensor, s: Settings) -> tuple[Tensor, Tensor]:
        """Also gives the log of the stretch that a frame's aspect causes."""
        x, y, z = points + 0.01 * s["camera"] * self._drift(3, 1) * self.flat
        roll, shear, tall = s["camera"] * 0.07 * self._normal(3)
        aspect = (self._uniform() < s["aspect"]) * (1.3 * self._uniform() - 0.65)
        depth = (self._uniform() >= s["no_depth"]) * (0.2 * s["camera"] * self._normal()).exp()
        return torch.stack(
            [x + (shear - roll) * y, (y + roll * x) * (tall + aspect).exp(), z * depth]
        ), aspect

    def _resting_hands(self, points: Tensor, s: Settings) -> Tensor:
        """A wider frame shows a hand that hangs down, and a tighter one loses it sooner."""
        body, hands = _split(points)
        wrists = body.index_select(1, self.wrists)[:, :, None]
        idle = hands[..., :1].roll(6, 3)
        shown = (self._uniform() < s["resting"]) & (wrists[1] < -1.1)
        hands = torch.where(shown, _or(hands, idle - idle[:, :, :1] + wrists), hands)
        edge = torch.where(self._uniform() < s["resting"], -0.7 - 0.6 * self._uniform(), -9)
        return _joined(body, _lost(hands, hands[1].mean(1, keepdim=True) < edge))

    def _other_tracker(self, points: Tensor, held: Tensor, s: Settings) -> Tensor:
        bare = self._uniform() < torch.where(held, 0.7, s["bare"])
        head, mouth, forearms, weak = self._uniform(4) < s["no_part"]
        body, hands = _split(_lost(points, head & self.head | mouth & self.mouth | forearms & self.forearms))
        blinks = torch.rand_like(hands[0, :, :1]) < 2 * s["blink"] * self._uniform()
        gap = (self.grid - self._uniform(2, 1)).abs() < 0.15 * self._uniform(2, 1) * (
            self._uniform(2, 1) < 3 * s["blink"]
        )
        weak = weak | (held & bare & (self._shared() < 0.7))
        hands = _lost(hands, (blinks | gap) & ~held | torch.stack([weak, torch.zeros_like(weak)])[:, None])
        # Trackers of hands alone often name the sides as a mirror shows them.
        hands = torch.where(bare & (self._uniform() < s["other_sides"]), hands.flip(1), hands)
        return _joined(_lost(body, bare), hands)

    def prepared(self, points: Tensor, mirrored: Tensor) -> Tensor:
        """What a model's own pipeline does to sampled points, whose y is down."""
        points = self.lead(points)
        return self.fill(self.frame(torch.where(mirrored, self.mirror(points), points)))

    def draw(self, s: Settings) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Points, their aspects, and the rest of a `Batch`."""
        rows = torch.randint(len(self.starts), (self.pairs,), device=self.device)
        rows = rows[self.signers[rows].argsort()]  # so that a change of signer does not give a join away
        partners = self.partners[rows, torch.randint(PARTNERS, (self.pairs,), device=self.device)]
        keys, rows = self.signs[rows].repeat_interleave(2), torch.stack([rows, partners], 1).flatten()
        lot, bounds = self._shared(), torch.stack([s[name] for name in COMPOSED]).cumsum(0)
        kind = (lot >= bounds).sum(1, keepdim=True)
        shapes, half, hand, held, several, stub = (kind == number for number in range(len(COMPOSED)))
        # Two signers seldom hold one shape at one moment, so half of the held pairs are of one clip.
        alone = held & (self._shared() < 0.5) | several
        rows = torch.where(alone[:, 0], rows[::2].repeat_interleave(2), rows)
        points, targets = self._sample(rows, held, stub, s), self.targets[rows]

        points = torch.where(several, self._in_a_row(points), points)
        whole = 1.0 * ~(half | held) - 2.0 * (several | stub)
        partner = points.unflatten(2, (-1, 2)).flip(3).flatten(2, 3)
        points = self._with_shapes(points, partner, (self._uniform() < s["partner_shapes"]) & ~held)
        other, cut = points.roll(2, 2), 0.3 + 0.4 * self._shared()
        points = self._with_shapes(points, other, shapes)
        points = torch.where(half & (self.grid > cut) | hand & self.weak_arm, other, points)
        share = 0.5 * shapes + (1 - cut) * half + 0.2 * hand
        targets = targets.lerp(targets.roll(2, 0), share) * torch.where(held, 0.5, 1)
        keys = torch.where(
            kind[:, 0] < len(COMPOSED), -1 - torch.arange(len(keys), device=self.device) // 2, keys
        )

        # In a sentence, the hands come from one sign and leave for another.
        ends = (
            1 - torch.stack([self.grid, 1 - self.grid])[:, None] / (0.25 * self._uniform(2) + 0.01)
        ).clamp(min=0)
        ends = ends * ((self._uniform() < s["neighbours"]) & ~held)
        for end, step in zip(ends, (3, 5), strict=True):
            points = points + end * fill(other[..., self.frames // 2, None].roll(step, 2) - points)

        points, aspect = self._other_camera(self._other_signer(self._resting_hands(points, s), s), s)
        points = self._other_tracker(points, held, s)
        points = torch.where(held, points[..., :1], points)
        return (
            self.prepared(points * self.y_down, self._uniform() < s["mirror"]),
            aspect,
            targets,
            keys,
            whole,
        )

    @torch.no_grad()
    def forward(self, s: Settings) -> Batch:
        points, _, targets, keys, whole = self.draw(s)
        features = self.features(points)
        share = (self._shared() < s["mixup"]) * 0.5 * self._shared()
        keys = torch.where(share[:, 0] > 0.1, -1 - torch.arange(len(keys), device=self.device) // 2, keys)
        features = features.lerp(features.roll(4, 0), share[..., None])
        return Batch(
            features.contiguous(),
            targets.lerp(targets.roll(4, 0), share),
            keys,
            (whole * (share < 0.1))[:, 0],
        )
