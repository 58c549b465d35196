"""Clips a second through the frozen I3D, against a plain fp32 loop over pytorchvideo's net.

Both encode the same crops with the same weights, on a GPU if there is one. The pixels are random, and
with --random-weights so are the weights: neither changes the work.

    python tools/i3d_speed.py --clips 12
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from slrzoo.extract import i3d
from slrzoo.extract.streams import new_recipe
from slrzoo.extract.weights import i3d_net
from slrzoo.nn.encoders.i3d import I3DNet


def random_weights(kind: str, path: Path) -> str:
    from torchvision.models import resnet50

    torch.save((resnet50() if kind == "2d" else I3DNet(3, 50, False)).state_dict(), path)
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=12)
    parser.add_argument("--weights", default="imagenet")
    parser.add_argument("--random-weights", choices=["2d", "3d"], help="2d is inflated; 3d is as Kinetics")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        weights = (
            random_weights(args.random_weights, Path(scratch, "w.pth"))
            if args.random_weights
            else args.weights
        )
        recipe = new_recipe("i3d_rgb", {"weights": weights, "i3d_features": "last"})
    device = "cuda" if torch.cuda.is_available() else "cpu"
    videos = list(np.random.default_rng(0).integers(0, 256, (args.clips, 8, 224, 224, 3), np.uint8))
    net = i3d_net(recipe["weights"], 3).eval().to(device)

    @torch.inference_mode()
    def plain(clips):
        return [net(torch.from_numpy(clip)[None].to(device))[0].cpu().numpy() for clip in clips]

    rates, features = [], []
    for encode in (plain, lambda clips: list(i3d.encode(clips, recipe))):
        encode(videos[: len(videos) // 4])
        began = time.perf_counter()
        features.append(np.array(encode(videos)))
        rates.append(len(videos) / (time.perf_counter() - began))
    error = np.linalg.norm(features[0] - features[1]) / np.linalg.norm(features[0])
    print(torch.cuda.get_device_name() if device == "cuda" else f"CPU, {torch.get_num_threads()} threads")
    print(f"plain {rates[0]:.2f} clips/s, slrzoo {rates[1]:.2f}: {rates[1] / rates[0]:.2f}x")
    print(f"relative error {error:.0e}")


if __name__ == "__main__":
    main()
