"""Training steps a second, against the loop that users write.

The yardstick has the same net, augmentation, batch and optimiser, in fp32 eager torch, fed by a DataLoader
that augments clip by clip from memory. It is tried with several numbers of workers, and its best counts.
Both are timed after a warm-up, on a GPU if there is one.

    python tools/training_speed.py DIR --config conv_transformer
"""

import argparse
import tempfile
import time
from copy import deepcopy
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import Callback
from torch.utils.data import DataLoader, Dataset, RandomSampler

from slrzoo.training.callbacks import RunRecorder
from slrzoo.training.config import build_data, build_model, parse_config
from slrzoo.training.trainer import build_trainer, without_advice
from slrzoo.workers import cores

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WARM_UP = 20 if DEVICE == "cuda" else 5


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


class AugmentedClips(Dataset):
    def __init__(self, data, model) -> None:
        clips, points = data.clips_in("train"), np.array(data.layout.indices(model.points.points))
        self.clips = [
            torch.from_numpy(data.dataset.store.gather(np.array([row]), points)) for row in clips.index
        ]
        self.targets, self.pipeline = [model.labels.index(label) for label in clips["label"]], model.pipeline

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, number: int) -> tuple[torch.Tensor, int]:
        clip = self.clips[number]
        return self.pipeline(clip, torch.tensor([clip.shape[1]]))[0], self.targets[number]


def yardstick(config, data, steps: int, workers: int) -> float:
    model = build_model(config["model"], data.dataset)
    dataset, net = AugmentedClips(data, model), deepcopy(model).to(DEVICE)
    # Workers run ahead during the warm-up, so it must outlast what they have queued.
    warm_up = WARM_UP + 2 * workers
    sampler = RandomSampler(dataset, num_samples=(steps + 2 * warm_up) * data.batch_size)
    loader = DataLoader(
        dataset, data.batch_size, sampler=sampler, num_workers=workers, pin_memory=DEVICE == "cuda"
    )
    optimiser = torch.optim.AdamW(net.parameters(), 1e-3)
    for step, (features, target) in enumerate(islice(loader, warm_up + steps)):
        if step == warm_up:
            began = now()
        optimiser.zero_grad()
        encoded = net.net(features.to(DEVICE))
        logits = net.classify(encoded.mean(1) if encoded.ndim == 3 else encoded)
        torch.nn.functional.cross_entropy(logits, target.to(DEVICE), label_smoothing=0.1).backward()
        optimiser.step()
    return steps / (now() - began)


class Stopwatch(Callback):
    def __init__(self, steps: int) -> None:
        self.steps = steps

    def on_train_batch_end(self, trainer, *_) -> None:
        if trainer.global_step == WARM_UP:
            self.began = now()
        if trainer.global_step == WARM_UP + self.steps:
            self.rate = self.steps / (now() - self.began)


def ours(config, data, steps: int) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as scratch, without_advice():
        trainer, stopwatch = build_trainer(config, RunRecorder(Path(scratch))), Stopwatch(steps)
        trainer.callbacks.insert(0, stopwatch)
        trainer.fit(build_model(config["model"], data.dataset), datamodule=data)
    return stopwatch.rate, trainer.precision


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("--steps", type=int, default=150 if DEVICE == "cuda" else 40)
    args, settings = parser.parse_known_args()
    config = parse_config(
        [*settings, f"--data.root={args.root}", f"--trainer.max_steps={WARM_UP + args.steps}"]
    )
    data = build_data(config["data"])
    tried = {0, cores()} if DEVICE == "cpu" else {max(cores() // 2, 1), cores()}
    rates = {workers: yardstick(config, data, args.steps, workers) for workers in sorted(tried)}
    rate, precision = ours(config, data, args.steps)
    name = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
    print(f"{name}, {cores()} cores, batch {data.batch_size}")
    print(
        "yardstick: "
        + ", ".join(f"{speed:.1f} steps/s with {workers} workers" for workers, speed in rates.items())
    )
    print(f"slrzoo ({precision}): {rate:.1f} steps/s, {rate / max(rates.values()):.2f}x")


if __name__ == "__main__":
    main()
