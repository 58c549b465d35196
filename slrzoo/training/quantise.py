"""Export in 8 bits, checked on a checkpoint's validation clips."""

import tempfile
from pathlib import Path

import pandas as pd

from slrzoo.errors import ClipError
from slrzoo.export import export_onnx
from slrzoo.export.int8 import Int8Report, write_int8
from slrzoo.models import SignModel
from slrzoo.runtime.onnx_file import OnnxRecognizer
from slrzoo.training.config import Config
from slrzoo.training.scoring import held_out_clips

# The clips are held in memory, and run once for each try.
MOST_CLIPS = 500


def export_int8(checkpoint: Path, path: Path, section: Config | None = None) -> tuple[Int8Report, int, str]:
    """Also gives how many clips checked it, and their protocol."""
    model = SignModel.load_from_checkpoint(checkpoint)
    data, clips, protocol, _ = held_out_clips(model, checkpoint, "val", section)
    clips = clips.sample(min(len(clips), MOST_CLIPS), random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        export_onnx(model, exact := Path(scratch, "model.onnx"))
        inputs = []
        for clip in OnnxRecognizer(exact).read_all([data.sources[row] for row in clips.index], data.reader):
            if isinstance(clip, ClipError):
                raise clip
            inputs.append(clip)
        report = write_int8(exact, path, inputs, pd.Index(model.labels).get_indexer(clips["label"]))
    return report, len(clips), protocol["protocol"]
