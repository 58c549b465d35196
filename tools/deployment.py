"""How a model deploys: its latency against eager torch, a cold start, and what calibration does.

MODEL is a run folder or checkpoint, and DATA has its test clips. OTHER holds signs that it does not know.

    OMP_NUM_THREADS=1 python tools/deployment.py MODEL DATA [OTHER]
"""

import argparse
import tempfile
import timeit
from pathlib import Path

import numpy as np
from timing import seconds

import slrzoo
from slrzoo.datasets import Corpus
from slrzoo.evaluation.calibration import tempered
from slrzoo.evaluation.summary import summarise
from slrzoo.export import export_onnx
from slrzoo.io.discovery import clips_at
from slrzoo.loading import model_file
from slrzoo.training.config import parse_config
from slrzoo.training.evaluate import score_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=model_file)
    parser.add_argument("data")
    parser.add_argument("other", nargs="?", type=Path)
    args = parser.parse_args()
    eager, data = slrzoo.load(args.model), Corpus(args.data).open()
    sources = [data.corpus.sources[row] for row in data.clips_in("test").index]
    clips = [data.reader.read(source).landmarks for source in sources]
    with tempfile.TemporaryDirectory() as scratch:
        export_onnx(eager.model, file := Path(scratch, "model.onnx"))
        exported = slrzoo.load(file)
        for name, model in (("ONNX", exported), ("eager torch", eager)):
            times = [
                min(timeit.repeat(lambda m=model, c=clip: m.predict(c), number=1, repeat=2)) for clip in clips
            ]
            print(f"Landmarks to label, {name}: median {1000 * np.median(times):.2f} ms")
        for name, command in {
            "slrzoo predict": ("-m", "slrzoo", "predict", file, sources[0].path),
            "import torch": ("-c", "import torch"),
        }.items():
            print(f"A cold {name}: median {np.median([seconds(*command) for _ in range(5)]):.2f} s")

    temperature, threshold = eager.model.calibration
    print(f"Temperature {temperature}, threshold {threshold}")
    result, calibrated = score_model(args.model, "test", parse_config([f"--data.root={args.data}"])["data"])
    for name, predictions in (("before", tempered(calibrated, 1 / temperature)), ("after", calibrated)):
        scores = summarise(predictions, None, threshold)
        shown = ("top1", "mean_confidence", "log_loss", "calibration_error", "coverage", "top1_when_sure")
        print(
            f"Test clips of {result['protocol']}, {name}:",
            *(f"{key} {scores[key] or 0:.3f}" for key in shown),
        )
    if args.other:
        sure = [getattr(answer, "sure", False) for answer in exported.predict_all(clips_at(args.other))]
        print(f"Unsure of {1 - np.mean(sure):.0%} of {len(sure)} clips of other signs")


if __name__ == "__main__":
    main()
