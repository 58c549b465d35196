"""Open a model by whatever name the user has for it. Torch is imported only for a checkpoint."""

from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from slrzoo.errors import UserError, some

if TYPE_CHECKING:
    from slrzoo.runtime import Recognizer


class Pretrained(NamedTuple):
    """A model that ships with slrzoo."""

    name: str
    summary: str
    licence: str

    def file(self, ending: str) -> Path:
        """Its `.onnx` file, its `.ckpt` or its `.md` card."""
        return Path(str(resources.files("slrzoo.checkpoints") / f"{self.name}{ending}"))


WLASL_LICENCE = "For non-commercial use only, as the authors of WLASL require of its data."
PRETRAINED = {
    entry.name: entry
    for entry in [
        Pretrained("wlasl2000", "The general sign encoder, with 2,000 American signs.", WLASL_LICENCE),
        Pretrained("wlasl100", "100 American signs from holistic landmarks or video.", WLASL_LICENCE),
    ]
}


def is_shipped(checkpoint: Path) -> bool:
    return checkpoint in [entry.file(".ckpt") for entry in PRETRAINED.values()]


def model_file(model: str | Path, shipped_as: str = ".ckpt") -> Path:
    """The `.ckpt` or `.onnx` file that a run folder, a path or a pretrained name stands for."""
    if str(model).startswith("hf://"):
        from slrzoo.io.downloads import hub_file

        return hub_file(str(model))
    path = Path(model).expanduser()
    if (path / "best.ckpt").is_file():
        return path / "best.ckpt"
    if path.is_file():
        return path
    if entry := PRETRAINED.get(str(model)):  # even beside a dataset's folder of that name
        return entry.file(shipped_as)
    if path.is_dir():
        raise UserError(f"{path} holds no best.ckpt. Give a folder that `slrzoo fit` wrote.")
    raise UserError(
        f"The model {path} does not exist. Give a run folder, a .ckpt or an .onnx file, "
        f"or a pretrained name: {some(PRETRAINED)}."
    )


def load(model: str | Path) -> "Recognizer":
    """A recogniser from a run folder, a checkpoint, an ONNX file or a pretrained name."""
    path = model_file(model, ".onnx")
    if path.suffix.lower() == ".onnx":
        from slrzoo.runtime.onnx_file import OnnxRecognizer

        return OnnxRecognizer(path)
    from slrzoo.models import SignModel, TorchRecognizer

    return TorchRecognizer(SignModel.load_from_checkpoint(path))
