"""The one way checkpoints are read and written. Reading runs no code that the file names."""

import importlib
import io
import os
import pickle
import re
import sys
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import torch
from pytorch_lightning.plugins.io import CheckpointIO

from slrzoo.errors import UserError, check_format
from slrzoo.io.files import atomic
from slrzoo.models.migrations import migrate_model, migrate_stored
from slrzoo.runtime import Calibration

FORMAT = 2
Base = TypeVar("Base")


def class_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def foreign_code(source: object, name: object) -> UserError:
    return UserError(
        f"{source} names foreign code ({name}), which slrzoo will not run. "
        "If the class is yours, name its file or module with `import`, or import it first in Python."
    )


def trusted_class(name: object, base: type[Base] | tuple[type[Base], ...], source: object) -> type[Base]:
    """The named subclass of `base`, if it is slrzoo's or already imported."""
    module, _, attribute = str(migrate_model({"class_path": name})["class_path"]).rpartition(".")
    if re.fullmatch(r"slrzoo\.(models|data|classical|classical\.model)", module):
        found = getattr(importlib.import_module(module), attribute, None)
    else:  # vars() and not getattr(), which lets a module import more on demand.
        found = vars(sys.modules[module]).get(attribute) if module in sys.modules else None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise foreign_code(source, name)
    return found


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise UserError(f"{path} is truncated or is not a checkpoint. Copy it again from its source.")
        file.seek(0)
        try:
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            named = re.search(r"GLOBAL (\S+)", str(error))
            raise foreign_code(path, named[1] if named else "a pickled object") from None
        except Exception as error:  # a damaged archive raises many kinds
            raise UserError(f"{path} is damaged ({error}). Copy it again from its source.") from error
    if not isinstance(checkpoint, dict):
        raise UserError(f"{path} is not a checkpoint of slrzoo.")
    for key in ("_instantiator", "_class_path"):  # Lightning would import these
        if key in checkpoint.get("hyper_parameters", {}):
            raise foreign_code(path, checkpoint["hyper_parameters"][key])
    if not {"slrzoo", "hyper_parameters", "state_dict"} <= set(checkpoint):
        raise UserError(f"{path} is not a checkpoint of slrzoo: it has no labels or layout.")
    check_format(path, checkpoint["slrzoo"].get("format"), FORMAT)
    facts = checkpoint["slrzoo"]
    facts["class_path"], checkpoint["hyper_parameters"] = migrate_stored(
        facts.get("class_path"), checkpoint["hyper_parameters"]
    )
    return checkpoint


def copy_calibrated(source: Path, target: Path, calibration: Calibration) -> None:
    checkpoint = read_checkpoint(source)
    checkpoint["slrzoo"]["calibration"] = calibration._asdict()
    SafeCheckpointIO().save_checkpoint(checkpoint, target)


class SafeCheckpointIO(CheckpointIO):
    """Has the Trainer write atomically, and resume through `read_checkpoint`."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := io.BytesIO())  # on a full disk, torch's writer hides the cause
        with atomic(Path(path)) as partial, partial.open("wb") as file:
            file.write(content.getbuffer())
            file.flush()
            os.fsync(file.fileno())

    def load_checkpoint(
        self, path: Any, map_location: Any = None, weights_only: Any = None
    ) -> dict[str, Any]:
        return read_checkpoint(path)

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)
