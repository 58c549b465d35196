"""Train the general sign encoder: several teachers, then one student that learns their joint embedding."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from pretrain_views import COMPOSED, Batch, Settings, Views
from torch import Tensor, nn
from torch.nn import functional

from slrzoo.models.muon import MuonAdamW
from slrzoo.nn.encoders.general import EMBEDDING, GeneralNet, whole_sign_odds

FRAMES, BLOCKS, TEACHER_WIDTH, STUDENT_WIDTH = 16, "ctctct", 288, 224
LEARNING_RATE, WARM_UP = 4e-3, 0.05
# The cosine scales of the two losses of a teacher, and the weights of the lesser losses.
NAMING_SCALE, CONTRAST_SCALE, SMOOTHING, FRAME_LOSS, WHOLENESS_LOSS = 22, 20, 0.1, 0.15, 0.05
STRENGTHS = dict.fromkeys(["crop", "pace", "fingers", "turn", "reach", "build", "camera"], 1.0)
SHARES = {"aspect": 0.15, "no_depth": 0.15, "resting": 0.2, "bare": 0.15, "no_part": 0.06, "blink": 0.1}
SHARES |= {"other_sides": 0.2, "mirror": 0.1, "neighbours": 0.15, "partner_shapes": 0.15}
PLAIN = STRENGTHS | SHARES | dict.fromkeys([*COMPOSED, "mixup"], 0.0)
FOR_ASPECT = PLAIN | dict.fromkeys(["fingers", "turn", "reach", "build", "camera"], 0.3)
FOR_ASPECT |= {"aspect": 0.4, "held": 0.15, "bare": 0.25}
FOR_TEACHERS = PLAIN | {
    "other_shapes": 0.2,
    "other_half": 0.2,
    "other_hand": 0.1,
    "held": 0.06,
    "mixup": 0.35,
}
FOR_STUDENT = PLAIN | {"other_shapes": 0.15, "other_half": 0.15, "other_hand": 0.08, "held": 0.06}
FOR_STUDENT |= {"mixup": 0.25, "several": 0.07, "stub": 0.03}


class Plan(NamedTuple):
    """How long to train. `samples` counts the batches that fit the teachers' joint axes."""

    pairs: int = 256
    teachers: int = 3
    teacher_steps: int = 5500
    student_steps: int = 15800
    samples: int = 100


def settings(changes: dict[str, float], device: torch.device) -> Settings:
    """As tensors, so that one compiled graph serves any values."""
    return {name: torch.tensor(value, device=device) for name, value in changes.items()}


def compiled(function: Any, device: torch.device) -> Any:
    if device.type != "cuda":
        return function
    # Constant folding would take `x * 0` for 0, which is how a missing point stays NaN.
    return torch.compile(function, dynamic=False, options={"joint_graph_constant_folding": False})


def bf16(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, device.type == "cuda", cache_enabled=False)


def unit(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors.float(), dim=-1)


def fit_aspect(views: Views, batches: int, steps: int) -> float:
    """Fit the estimate of a frame's aspect. Gives its mean error, as a log."""
    unstretch, s = views.features.unstretch, settings(FOR_ASPECT, views.device)
    drawn = [
        (unstretch.proportions(points), aspect)
        for points, aspect, *_ in (views.draw(s) for _ in range(batches))
    ]
    proportions, aspects = map(torch.cat, zip(*drawn, strict=True))
    optimiser = torch.optim.AdamW(unstretch.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, steps)
    for _ in range(steps):
        rows = torch.randint(len(aspects), (2048,), device=views.device)
        loss = functional.l1_loss(unstretch.estimate(proportions[rows]), aspects[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return loss.item()


def naming_loss(vectors: Tensor, signs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of `[batch, n, width]` against the signs' directions."""
    logs = (NAMING_SCALE * (unit(vectors) @ unit(signs).T).float()).log_softmax(2).mean(1)
    return -((1 - SMOOTHING) * (logs * targets).sum(1) + SMOOTHING * logs.mean(1) * targets.sum(1)).mean()


def teacher_loss(frames: Tensor, signs: Tensor, targets: Tensor, keys: Tensor) -> Tensor:
    """The clip names its sign, so do some of its frames, and it lies nearer its partner than other signs."""
    clips, rows = frames.mean(1), torch.arange(len(frames), device=frames.device)
    loss = naming_loss(clips[:, None], signs, targets) + FRAME_LOSS * naming_loss(
        frames[:, 1::4], signs, targets
    )
    similarity = CONTRAST_SCALE * (unit(clips) @ unit(clips).T).float()
    partner = (rows[:, None] ^ 1) == rows
    logs = similarity.masked_fill((keys[:, None] == keys) & ~partner, -1e4).log_softmax(1)
    return loss - (logs * partner).sum(1).mean()


class Teacher(nn.Module):
    def __init__(self, net: GeneralNet, signs: int, device: torch.device) -> None:
        super().__init__()
        self.net, self.signs = net, nn.Parameter(0.05 * torch.randn(signs, EMBEDDING))
        self.loss = compiled(teacher_loss, device)

    def frames(self, features: Tensor) -> Tensor:
        """From the last layer alone: with a loss on the middle ones, new signs scored lower."""
        *middle, last = self.net.layers(features)
        return self.net.project(torch.cat([*map(torch.zeros_like, middle), last], 2))

    def forward(self, batch: Batch) -> Tensor:
        return self.loss(self.frames(batch.features), self.signs, batch.targets, batch.keys)


class Ensemble:
    """The teachers' embeddings side by side, reduced to their principal axes."""

    def __init__(self, teachers: Sequence[Teacher], samples: Sequence[Tensor]) -> None:
        self.teachers = [teacher.eval() for teacher in teachers]
        with torch.compiler.set_stance("force_eager"), bf16(samples[0].device):
            vectors = torch.cat([self._joined(features) for features in samples])
        self.axes = torch.linalg.eigh((vectors.T @ vectors).double())[1][:, -EMBEDDING:].flip(1).float()

    @torch.no_grad()
    def _joined(self, features: Tensor) -> Tensor:
        return torch.cat([unit(teacher.frames(features).float().mean(1)) for teacher in self.teachers], 1)

    def __call__(self, features: Tensor) -> Tensor:
        return self._joined(features) @ self.axes


class Student(nn.Module):
    """Its embedding points where the teachers' does, and is long for one whole sign."""

    def __init__(self, net: GeneralNet, ensemble: Ensemble) -> None:
        super().__init__()
        self.net, self.ensemble = net, ensemble

    def forward(self, batch: Batch) -> Tensor:
        own, wanted = self.net(batch.features).float().mean(1), self.ensemble(batch.features)
        doubt = functional.softplus(-batch.whole * whole_sign_odds(own)[:, 0]) * batch.whole.abs()
        return ((unit(own) - unit(wanted)).square().sum(1) + WHOLENESS_LOSS * doubt).mean()


class Training:
    """One network's steps. On a GPU each is a CUDA graph on a stream of its own, so several run at once."""

    def __init__(
        self, learner: Teacher | Student, draw: Callable[[], Batch], decay: float, device: torch.device
    ) -> None:
        self.learner, self.draw, self.device = learner.train(), draw, device
        self.parameters = list(learner.to(self.device).parameters())
        hidden = {p for name, p in learner.named_parameters() if p.ndim == 2 and name != "signs"}
        groups = [
            {
                "params": [p for p in self.parameters if (p in hidden, p.ndim > 1) == kind],
                "muon": kind[0],
                "weight_decay": decay * kind[1],
            }
            for kind in [(True, True), (False, True), (False, False)]
        ]
        cuda = self.device.type == "cuda"
        self.optimiser = MuonAdamW(
            groups, lr=LEARNING_RATE, betas=(0.9, 0.98), bf16=True, fused=True, capturable=cuda
        )
        self.share, self.loss = torch.zeros((), device=self.device), torch.zeros((), device=self.device)
        self.stream, self.run = torch.cuda.Stream() if cuda else None, self._step
        if cuda:
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                for _ in range(3):
                    self._step()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=self.stream):
                self._step()
            self.run = graph.replay

    def _step(self) -> None:
        batch = self.draw()
        with bf16(self.device):
            loss = self.learner(batch)
        loss.backward()
        with torch.no_grad():
            # A graph holds one learning rate, so the schedule takes a share of each full step.
            before = torch._foreach_mul(self.parameters, 1 - self.share)
            self.optimiser.step()
            torch._foreach_mul_(self.parameters, self.share)
            torch._foreach_add_(self.parameters, before)
            self.loss.lerp_(loss, 0.02)
        self.optimiser.zero_grad()

    def step(self, done: float) -> None:
        with torch.cuda.stream(self.stream):
            self.share.fill_(min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))
            self.run()


def _train(trainings: Sequence[Training], steps: int) -> None:
    for step in range(steps):
        for training in trainings:
            training.step((step + 0.5) / steps)
        if step % 100 == 0 or step == steps - 1:
            for training in trainings:
                if training.stream:
                    training.stream.synchronize()
    print("Losses:", *(f"{training.loss.item():.3f}" for training in trainings), flush=True)


def train_encoder(
    table: pd.DataFrame, landmarks: list[np.ndarray], plan: Plan, device: torch.device
) -> dict[str, Any]:
    """Train on the clips of `table`. Gives the student's size and weights."""
    torch.manual_seed(0)
    torch.compiler.config.recompile_limit = 64
    labels = sorted(set(table["label"]))
    views = Views(table, landmarks, labels, FRAMES, plan.pairs, device)
    print(f"The aspect's error: {fit_aspect(views, 2 * plan.samples, 15 * plan.samples):.3f}", flush=True)
    draw, features = compiled(views.forward, device), views.features

    def network(width: int, drop_path: float) -> GeneralNet:
        net = GeneralNet(features.width, features.hand_width, width, BLOCKS, drop_path)
        for block in net.blocks:
            block.forward = compiled(block.forward, device)
        return net

    for_teachers, plain, for_student = (
        partial(draw, settings(s, device)) for s in (FOR_TEACHERS, PLAIN, FOR_STUDENT)
    )
    teachers = [Teacher(network(TEACHER_WIDTH, 0.1), len(labels), device) for _ in range(plan.teachers)]
    _train([Training(teacher, for_teachers, 0.2, device) for teacher in teachers], plan.teacher_steps)
    ensemble = Ensemble(teachers, [plain().features for _ in range(plan.samples)])
    student = Student(network(STUDENT_WIDTH, 0.0), ensemble)
    _train([Training(student, for_student, 0.05, device)], plan.student_steps)
    weights = {"net": student.net.cpu().half().state_dict(), "features": features.cpu().state_dict()}
    return {"frames": FRAMES, "width": STUDENT_WIDTH, "blocks": BLOCKS, **weights}
