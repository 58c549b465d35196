"""Wall time, CPU time and peak memory of each command and Python call, on a small input and a large one.

Linux only. The landmarks are synthetic. Each row is a new process, and its CPU time includes its workers'.
`inspect` reads the landmarks into the cache for the other rows. Videos are never in the cache.

    python tools/command_times.py VIDEOS [--only fit,test] [--sizes small] [--out times.csv]
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from large_dataset import generate
from live_scores import join

from slrzoo.extract.batched.networks import converted
from slrzoo.io.discovery import clips_at
from slrzoo.io.tables import write_table

# Landmark clips and videos. A usual dataset has a thousand clips, and a usual call one video.
SIZES = {"small": (100, 1), "large": (10_000, 10)}
SHORT = "--data.root clips --data.min_batches 0 --trainer.max_epochs 1"
COMMANDS = {
    "list": "list",
    "inspect": "inspect clips",
    "fit": f"fit {SHORT} --out run",
    "fit --init": f"fit --init wlasl2000 {SHORT} --out tuned",
    "validate": "validate run",
    "test": "test run",
    "export": "export run",
    "export --int8": "export run --int8",
    "test model.onnx": "test run/model.onnx --data.root clips --data.protocol signer",
    "predict": "predict run/model.onnx clips",
    "predict videos": "predict wlasl100 videos",
    "teach": "teach wlasl2000 clips --forget --data.protocol all --out taught.onnx",
    "predict taught.onnx": "predict taught.onnx clips",
    "embed": "embed --data.root clips --out vectors.npz",
    "embed --ckpt": "embed --ckpt wlasl2000 --data.root clips --out encoded.npz",
    "heads": "heads vectors.npz --config knn --out heads",
    "benchmark": f"benchmark --models gru_small,conv_transformer_fast {SHORT} --out benchmark",
    "benchmark --shots": f"benchmark --shots 1 --seeds 1 --models gru_small {SHORT} --out shots",
    "tune": f"tune --config gru_small --trials 2 {SHORT} --out tune",
    "extract videos": "extract videos --out landmarks",
    "live": "live wlasl100 --source joined.mp4 --no-window",
    "transcribe": "transcribe wlasl100 joined.mp4",
    "transcribe landmarks": "transcribe wlasl100 joined.npy --out joined.eaf",
    "transcribe --like": "transcribe wlasl100 joined.npy --like clips/0/0.npy",
    "record": "record new --label a --signer b --source joined.mp4 --no-window --countdown 0 --clips 99",
}
_PATHS = "import numpy, pathlib, slrzoo; paths = sorted(pathlib.Path('clips').glob('*/*.npy'))\n"
_MODEL = _PATHS + "model = slrzoo.load('run/model.onnx')\n"
PYTHON = {
    "serve": _PATHS + "import requests, signal, subprocess, sys\n"
    "command = [sys.executable, '-m', 'slrzoo', 'serve', 'wlasl100', '--port=0', '--workers=1']\n"
    "with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:\n"
    "    address, client = server.stdout.readline().strip() + '/predict', requests.Session()\n"
    "    client.trust_env = False\n"
    "    try:\n"
    "        for path in paths[::10]:\n"
    "            client.post(address, files={'file': (path.name, path.read_bytes())}).raise_for_status()\n"
    "    finally: server.send_signal(signal.SIGINT)",
    "slrzoo.fit": "import slrzoo; settings = {'data.min_batches': 0, 'trainer.max_epochs': 1}\n"
    "slrzoo.fit(data='clips', out='fitted', settings=settings)",
    "create_model": "import slrzoo; slrzoo.create_model('gru', labels=['a', 'b'])",
    "load": "import slrzoo; slrzoo.load('wlasl2000')",
    "predict(array)": _MODEL + "for path in paths: model.predict(numpy.load(path))",
    "predict_all(paths)": _MODEL + "list(model.predict_all(paths))",
    "embed_all(paths)": _MODEL + "list(model.embed_all(paths))",
    "teach(examples)": _PATHS + "examples = {}\n"
    "for path in paths[::10]: examples.setdefault(path.parent.name, []).append(path)\n"
    "slrzoo.load('wlasl2000').teach(examples).save('added.onnx')",
    "transcribe(path)": "import slrzoo; slrzoo.load('wlasl100').transcribe('joined.npy')",
    "Live.add_landmarks": _MODEL + "from slrzoo.runtime.live import Live; live = Live(model)\n"
    "frames = (frame for path in paths[::10] for frame in numpy.load(path))\n"
    "for number, frame in enumerate(frames): live.add_landmarks(frame, number / 25)",
    "Trainer.fit": "from pytorch_lightning import Trainer; from slrzoo import data, models\n"
    "clips = data.SignData('clips'); model = models.Recurrent(labels=clips.labels, layout=clips.layout)\n"
    "Trainer(max_epochs=1, logger=False).fit(model, clips)",
}
JOBS = {name: ["-m", "slrzoo", *line.split()] for name, line in COMMANDS.items()}
JOBS |= {name: ["-c", code] for name, code in PYTHON.items()}
# The row that makes what a pattern stands for in another row.
MAKERS = {
    r"(root |2000 |data='|Data\(')clips": "inspect",
    r"(validate|test|export) run": "fit",
    r"run/model\.onnx": "export",
    r"predict taught": "teach",
    r"heads vectors": "embed",
}


class Cost(NamedTuple):
    """`peak_gb` is of the largest process, with the files that it maps."""

    wall_seconds: float
    cpu_seconds: float
    peak_gb: float | None

    def __str__(self) -> str:
        return f"{self.wall_seconds} s ({self.cpu_seconds} CPU)" + f", {self.peak_gb} GB" * bool(self.peak_gb)


def measured(arguments: list[str], folder: Path, checkout: Path | None) -> Cost:
    shutil.rmtree(folder / "cache/landmarks", ignore_errors=True)
    environment = os.environ | {"SLRZOO_CACHE": str(folder / "cache")}
    environment |= {"PYTHONPATH": str(checkout.absolute())} if checkout else {}
    began = time.perf_counter()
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
    return Cost(
        round(time.perf_counter() - began, 1),
        round(usage.ru_utime + usage.ru_stime, 1),
        round(usage.ru_maxrss / 2**20, 1) if known else None,
    )


def prepare(folder: Path, clips: int, videos: list[Path]) -> None:
    generate(folder / "clips", clips, signs=min(clips // 20, 250))
    np.save(folder / "joined.npy", np.concatenate([*map(np.load, sorted(folder.glob("clips/*/*"))[::10])]))
    for name in ("videos", "cache"):
        (folder / name).mkdir()
    for video in videos:
        (folder / "videos" / video.name).symlink_to(video.absolute())
    (folder / "cache/models").symlink_to(converted().parent)
    join(videos, folder / "joined.mp4")


def with_makers(name: str) -> list[str]:
    """The rows that must run before this one, and then itself."""
    makers = [maker for pattern, maker in MAKERS.items() if re.search(pattern, " ".join(JOBS[name]))]
    return [*(row for maker in makers for row in with_makers(maker)), name]


def main() -> None:
    def listed(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--only", type=listed, default=[*JOBS], help="these rows, and those that they need")
    parser.add_argument("--sizes", type=listed, default=[*SIZES])
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="also write the table here")
    parser.add_argument("--checkout", type=Path, metavar="DIR", help="time the slrzoo package in DIR")
    args = parser.parse_args()
    if unknown := [*({*args.only} - {*JOBS}), *({*args.sizes} - {*SIZES})]:
        parser.error(f"no such row or size: {unknown}. The rows are: {', '.join(JOBS)}")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for size in args.sizes:
            clips, videos = SIZES[size]
            prepare(Path(scratch, size), clips, clips_at(args.videos)[:videos])
        for name in dict.fromkeys(row for asked in args.only for row in with_makers(asked)):
            costs = {size: measured(JOBS[name], Path(scratch, size), args.checkout) for size in args.sizes}
            print(f"| `{name}` |", *(f"{cost} |" for cost in costs.values()), flush=True)
            rows += [(name, size, *cost) for size, cost in costs.items()]
            if args.out:
                write_table(args.out, ("command", "size", *Cost._fields), rows)


if __name__ == "__main__":
    main()
