"""Open a model by whatever name the user has for it. Torch is imported only for a checkpoint."""

from pathlib import Path
from typing import TYPE_CHECKING

from slrzoo.errors import UserError

if TYPE_CHECKING:
    from slrzoo.runtime import Recognizer


def model_file(model: str | Path) -> Path:
    """The `.ckpt` or `.onnx` file that a run folder or a path stands for."""
    path = Path(model).expanduser()
    if path.is_dir():
        if not (path / "best.ckpt").is_file():
            raise UserError(f"{path} holds no best.ckpt. Give a folder that `slrzoo fit` wrote.")
        return path / "best.ckpt"
    if not path.is_file():
        raise UserError(f"The model {path} does not exist. Give a run folder, a .ckpt or an .onnx file.")
    return path


def load(model: str | Path) -> "Recognizer":
    """A recogniser from a run folder, a checkpoint or an ONNX file."""
    path = model_file(model)
    if path.suffix.lower() == ".onnx":
        from slrzoo.runtime.onnx_file import OnnxRecognizer

        return OnnxRecognizer(path)
    from slrzoo.models import SignModel, TorchRecognizer

    return TorchRecognizer(SignModel.load_from_checkpoint(path))
