"""Seconds and peak memory of each command and Python entry point, on a small input and a large one.

Linux only. The landmarks are synthetic. Each command is a new process, and the cache starts empty.

    python tools/command_times.py VIDEOS [--only fit,test]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from large_dataset import generate
from live_scores import join

from slrzoo.extract.batched.networks import converted
from slrzoo.io.discovery import clips_at

# Landmark clips and videos. A usual dataset has a thousand clips, and a usual call one video.
SIZES = {"small": (100, 1), "large": (10_000, 10)}
SHORT = "--data.root clips --data.min_batches 0 --trainer.max_epochs 1"
COMMANDS = {
    "list": "list",
    "inspect": "inspect clips",
    "fit": f"fit {SHORT} --out run",
    "validate": "validate run",
    "test": "test run",
    "export": "export run",
    "export --int8": "export run --int8",
    "predict": "predict run/model.onnx clips",
    "teach": "teach wlasl2000 clips --forget --data.protocol all --out taught.onnx",
    "embed": "embed --data.root clips --out vectors.npz",
    "heads": "heads vectors.npz --config knn --out heads",
    "benchmark": f"benchmark --models gru_small,conv_transformer_fast {SHORT} --out benchmark",
    "tune": f"tune --config gru_small --trials 2 {SHORT} --out tune",
    "extract videos": "extract videos --out landmarks",
    "live": "live wlasl100 --source joined.mp4 --no-window",
    "transcribe": "transcribe wlasl100 joined.mp4",
    "record": "record new --label a --signer b --source joined.mp4 --no-window --countdown 0 --clips 99",
}
_START = "import numpy, pathlib, slrzoo; model = slrzoo.load('run/model.onnx'); "
_START += "paths = sorted(pathlib.Path('clips').glob('*/*.npy'))\n"
PYTHON = {
    "predict(array)": _START + "for path in paths: model.predict(numpy.load(path))",
    "predict_all(paths)": _START + "list(model.predict_all(paths))",
    "embed_all(paths)": _START + "list(model.embed_all(paths))",
    "Live.add_landmarks": _START + "from slrzoo.runtime.live import Live; live = Live(model)\n"
    "frames = (frame for path in paths[::10] for frame in numpy.load(path))\n"
    "for number, frame in enumerate(frames): live.add_landmarks(frame, number / 25)",
    "Trainer.fit": "from pytorch_lightning import Trainer; from slrzoo import data, models\n"
    "clips = data.SignData('clips'); model = models.Recurrent(labels=clips.labels, layout=clips.layout)\n"
    "Trainer(max_epochs=1, logger=False).fit(model, clips)",
}


def measured(arguments: list[str], folder: Path) -> str:
    """Memory is that of the largest process, with the files that it maps."""
    began, environment = time.perf_counter(), os.environ | {"SLRZOO_CACHE": str(folder / "cache")}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=environment,
            stdout=log,
            stderr=log,
            stdin=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    # A child's peak starts at its parent's size, so one that is no higher says nothing.
    known = usage.ru_maxrss > 1.1 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{time.perf_counter() - began:.1f} s" + f", {usage.ru_maxrss / 2**20:.1f} GB" * known


def prepare(folder: Path, clips: int, videos: list[Path]) -> None:
    generate(folder / "clips", clips, signs=min(clips // 20, 250))
    for name in ("videos", "cache"):
        (folder / name).mkdir()
    for video in videos:
        (folder / "videos" / video.name).symlink_to(video.absolute())
    (folder / "cache/models").symlink_to(converted().parent)
    join(videos, folder / "joined.mp4")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--only", type=lambda text: text.split(","), default=[*COMMANDS, *PYTHON])
    args = parser.parse_args()
    jobs = {name: ["-m", "slrzoo", *line.split()] for name, line in COMMANDS.items()}
    jobs |= {name: ["-c", code] for name, code in PYTHON.items()}
    with tempfile.TemporaryDirectory() as scratch:
        for size, (clips, videos) in SIZES.items():
            prepare(Path(scratch, size), clips, clips_at(args.videos)[:videos])
        for name in args.only:
            print(
                f"| `{name}` |", *(f"{measured(jobs[name], Path(scratch, s))} |" for s in SIZES), flush=True
            )


if __name__ == "__main__":
    main()
