"""Write a tiny file of each stored format, from synthetic clips, with the answers that they give today.

Run it once for each new format version, into a new folder. The tests open every such folder.

    python tools/stored_formats.py tests/stored/2
"""

import argparse
import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import slrzoo
from slrzoo.cli import main as command
from slrzoo.datasets.synthetic import write_synthetic
from slrzoo.io.files import write_json
from slrzoo.io.numpy_files import read_numpy, write_npz
from slrzoo.layouts import HOLISTIC
from slrzoo.models.checkpoint import SafeCheckpointIO, read_checkpoint

COMMANDS = [
    "fit --config conv_transformer --model.width 8 --model.blocks ct --trainer.max_epochs 4 "
    "--data.root clips --out run",
    "export run --out model.onnx",
    "teach model.onnx clips --forget --out taught.onnx",
    "embed --model.joints [body] --model.segments 1 --data.root clips --out embeddings.npz",
    "heads embeddings.npz --config vote --model.classifiers [radial_svm,knn] --out heads",
]
MODELS = ("run", "model.onnx", "taught.onnx", "heads")


def without_local_paths(run: Path) -> None:
    here = f"{Path.cwd()}/"
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace(here, ""))
    checkpoint = read_checkpoint(run / "best.ckpt")
    past = checkpoint["slrzoo"]["provenance"]
    past["data"] = json.loads(json.dumps(past["data"]).replace(here, ""))
    SafeCheckpointIO().save_checkpoint(checkpoint, run / "best.ckpt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out.absolute()
    layout = HOLISTIC.named_subset([*HOLISTIC.key_points, *HOLISTIC.part("hands")])
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        paths = sorted(write_synthetic(Path("clips"), signs=2, signers=3, repeats=2).glob("*/*.npz"))
        for path in paths:
            clip = read_numpy(path).in_layout(layout)
            every = np.arange(0, len(clip.landmarks), 4)
            write_npz(path, clip.frames(every, clip.times[every]))
        for line in COMMANDS:
            if command(line.split()):
                raise SystemExit(1)
        for run in ("run", "heads"):
            without_local_paths(Path(run))
        answers = {m: {str(path): dict(slrzoo.load(m).predict(path).top) for path in paths} for m in MODELS}
        write_json(Path("answers.json"), answers)
        shutil.copytree(
            ".", out, ignore=shutil.ignore_patterns(".*", "last.ckpt", "folds", "members", "*.html")
        )


if __name__ == "__main__":
    main()
