"""The files of a run folder, and when a run may write or go on in one."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from slrzoo.datasets import SignDataset
from slrzoo.errors import UserError, check_format, some
from slrzoo.io.tables import read_table, write_frame
from slrzoo.presets import read_yaml
from slrzoo.training.callbacks import Epoch
from slrzoo.training.config import Config, flat_config, migrated, write_config

FORMAT = 1
RUN_FILES = (
    "config.yaml",
    "splits.csv",
    "best.ckpt",
    "last.ckpt",
    "predictions.csv",
    "report.html",
    "history.csv",
    "skipped.csv",
    "explanations.csv",
    "members",
    "probabilities.npz",
)
# What may differ when a run goes on, perhaps on another machine.
_FREE = {
    "name",
    "data.root",
    "data.face",
    "data.num_workers",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.strategy",
}


def read_result(folder: Path) -> dict[str, Any] | None:
    """The metrics of a finished run. They are written last, so an unfinished run has none."""
    if not (folder / "metrics.json").exists():
        return None
    result: dict[str, Any] = json.loads((folder / "metrics.json").read_bytes())
    check_format(folder, result.get("format"), FORMAT)
    return result


def read_history(folder: Path) -> list[Epoch]:
    if not (folder / "history.csv").exists():  # a classical head has no epochs
        return []
    table = read_table(folder / "history.csv", ["epoch"])
    return [
        {name: float(cell) for name, cell in zip(table.header, row, strict=True) if cell}
        for row in table.rows
    ]


def changed_settings(folder: Path, config: Config) -> list[str]:
    """Where the folder's run differs from `config`. A setting that its release lacked does not count."""
    then, now = flat_config(migrated(read_yaml(folder / "config.yaml"))), flat_config(config)
    shared = [key for key in {**then, **now} if key.startswith("trainer.") or (key in then and key in now)]
    return [key for key in shared if then.get(key) != now.get(key) and key not in _FREE]


def refuse_finished(folder: Path) -> None:
    if (folder / "metrics.json").exists():
        raise UserError(f"{folder} holds a finished run, which is never overwritten. Choose another `out`.")


def check_folder(folder: Path, config: Config, resume: bool) -> None:
    if not (resume and (folder / "config.yaml").exists()):
        refuse_finished(folder)
        if taken := [name for name in RUN_FILES if (folder / name).exists()]:
            raise UserError(
                f"{folder} already holds {some(taken)}. Add `resume` to go on, or choose another `out`."
            )
    elif changed := changed_settings(folder, config):
        raise UserError(f"{folder} was started with another {some(changed)}. Resume it as it was.")


def split_table(dataset: SignDataset, split: Any) -> pd.DataFrame:
    clips = dataset.clips.assign(split=split)
    unset = [name for name in ("start", "end") if clips[name].isna().all()]
    return clips.drop(columns=["content", "group", "sign", *unset], errors="ignore")


def write_inputs(
    folder: Path, config: Config, dataset: SignDataset, splits: pd.DataFrame | None = None
) -> None:
    write_config(folder / "config.yaml", config)
    write_frame(
        folder / "splits.csv", split_table(dataset, dataset.splits["split"]) if splits is None else splits
    )
    if len(dataset.skipped):
        write_frame(folder / "skipped.csv", dataset.skipped[["path", "reason"]])
