"""Open a model by whatever name the user has for it. Torch is imported only for a checkpoint."""

from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from slrzoo.errors import UserError, some

if TYPE_CHECKING:
    from slrzoo.runtime import Recognizer


def pretrained() -> dict[str, Path]:
    """The card of each model that ships with slrzoo, by name. Its files lie beside the card."""
    return {path.stem: path for path in sorted(Path(str(resources.files("slrzoo.checkpoints"))).glob("*.md"))}


def model_file(model: str | Path, shipped_as: str = ".ckpt") -> Path:
    """The `.ckpt` or `.onnx` file that a run folder, a path or a pretrained name stands for."""
    path = Path(model).expanduser()
    if (path / "best.ckpt").is_file():
        return path / "best.ckpt"
    if path.is_file():
        return path
    if card := pretrained().get(str(model)):  # even beside a dataset's folder of that name
        return card.with_suffix(shipped_as)
    if path.is_dir():
        raise UserError(f"{path} holds no best.ckpt. Give a folder that `slrzoo fit` wrote.")
    raise UserError(
        f"The model {path} does not exist. Give a run folder, a .ckpt or an .onnx file, "
        f"or a pretrained name: {some(pretrained())}."
    )


def load(model: str | Path) -> "Recognizer":
    """A recogniser from a run folder, a checkpoint, an ONNX file or a pretrained name."""
    path = model_file(model, ".onnx")
    if path.suffix.lower() == ".onnx":
        from slrzoo.runtime.onnx_file import OnnxRecognizer

        return OnnxRecognizer(path)
    from slrzoo.models import SignModel, TorchRecognizer

    return TorchRecognizer(SignModel.load_from_checkpoint(path))
