"""Export a stored model: where its file may go, its card, and 8 bits checked on its validation clips."""

import os
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

import pandas as pd

from slrzoo.errors import ClipError, UserError
from slrzoo.evaluation.card import model_card
from slrzoo.export import export_onnx
from slrzoo.export.int8 import Int8Report, write_int8
from slrzoo.io.files import replacing, require_suffix, write_text
from slrzoo.loading import model_file
from slrzoo.models import SignModel
from slrzoo.runtime.onnx_file import OnnxRecognizer, is_plain_export
from slrzoo.training.config import Config
from slrzoo.training.evaluate import examine
from slrzoo.training.run_folder import read_result

# The clips are held in memory, and run once for each try.
MOST_CLIPS = 500


def checkpoint_file(model: "str | os.PathLike[str]") -> Path:
    if (source := model_file(os.fspath(model))).suffix.lower() == ".onnx":
        raise UserError(f"{source} is already an ONNX file. Give a run folder or a checkpoint.")
    return source


def replacing_export(path: Path) -> AbstractContextManager[None]:
    """An export may replace an earlier one, but no taught model and no other file."""
    require_suffix("`out`", path, ".onnx")
    return replacing("`out`", path, is_plain_export)


def export_int8(checkpoint: Path, path: Path, section: Config | None = None) -> tuple[Int8Report, int, str]:
    """Also gives how many clips checked it, and their protocol."""
    _, _, dataset, (clips, facts, _) = examine(checkpoint, "val", section)
    clips = clips.sample(min(len(clips), MOST_CLIPS), random_state=0)
    with replacing_export(path), tempfile.TemporaryDirectory() as scratch:
        export_onnx(model := SignModel.load_from_checkpoint(checkpoint), exact := Path(scratch, "model.onnx"))
        inputs = []
        for clip in OnnxRecognizer(exact).read_all(
            [dataset.corpus.sources[row] for row in clips.index], dataset.reader
        ):
            if isinstance(clip, ClipError):
                raise clip
            inputs.append(clip)
        report = write_int8(exact, path, inputs, pd.Index(model.labels).get_indexer(clips["label"]))
    return report, len(clips), facts["protocol"]


def write_card(checkpoint: Path, exported: Path) -> Path:
    """Beside the exported file. The scores are those of the checkpoint's run, if it lies in one."""
    result = read_result(checkpoint.parent) if checkpoint.name == "best.ckpt" else None
    with replacing("`out`", path := exported.with_suffix(".md")):
        write_text(path, model_card(exported.stem, OnnxRecognizer(exported), result))
    return path
