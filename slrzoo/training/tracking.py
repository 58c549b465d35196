"""Log to Weights & Biases: metrics and plots, never clips, and never a prompt."""

import glob
import logging
import netrc
import os
import shlex
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from slrzoo.errors import UserError
from slrzoo.io.files import write_text

if TYPE_CHECKING:  # the command line names a `Tracking` before anything large is imported
    import pandas as pd

    from slrzoo.evaluation.predictions import Predictions
    from slrzoo.training.callbacks import Epoch

log = logging.getLogger(__name__)


def _client() -> Any:
    os.environ["WANDB_ERROR_REPORTING"] = "false"  # read when the library loads
    import wandb

    return wandb


def _logged_in(settings: Any) -> bool:
    """Looks where `wandb.login` does, which cannot be asked without side effects."""
    homes = [path for name in (".netrc", "_netrc") if (path := Path.home() / name).exists()]
    with suppress(OSError, netrc.NetrcParseError, IndexError):
        file = str(Path(os.environ.get("NETRC") or homes[0]).expanduser())
        if netrc.netrc(file).authenticators(urlsplit(settings.base_url).netloc):
            return True
    return bool(settings.api_key or settings.identity_token_file)


class RunLog:
    """One W&B run."""

    def __init__(self, run: Any) -> None:
        self.run, self._epochs = run, 0

    def curves(self, history: Sequence["Epoch"]) -> None:
        """Log the epochs that are new to this run, so a resumed one is whole too."""
        for epoch in history[self._epochs :]:
            self.run.log(dict(epoch), step=int(epoch["epoch"]), commit=True)
        self._epochs = len(history)

    def results(self, result: dict[str, Any], predictions: "Predictions | None") -> None:
        from slrzoo.evaluation.predictions import METRICS

        wandb = _client()
        summary = {
            key: result[key] for key in ("protocol", "synthetic", "parameters", "train_seconds", "skipped")
        }
        for split in ("val", "test"):
            summary |= {
                f"{split}/{name}": result[split][name] for name in (*METRICS, "clips") if split in result
            }
        if predictions:
            split = "test" if "test" in result else "val"
            # wandb.plot.confusion_matrix would send classes squared cells; the chart needs only these.
            cells = wandb.Table(
                ["Actual", "Predicted", "nPredictions"],
                [[*pair, n] for pair, n in predictions.confusions.items()],
            )
            fields = {name: name for name in cells.columns}
            matrix = wandb.plot_table(
                "wandb/confusion_matrix/v1", cells, fields, {"title": "Confusion matrix"}
            )
            per_class = wandb.Table(dataframe=predictions.per_class.rename_axis("label").reset_index())
            self.run.log({f"{split}/confusion_matrix": matrix, f"{split}/per_class": per_class})
        self.run.summary.update(summary)

    def table(self, name: str, frame: "pd.DataFrame") -> None:
        self.run.log({name: _client().Table(dataframe=frame)})

    def checkpoint(self, path: Path) -> None:
        self.run.log_artifact(str(path), name=f"model-{self.run.id}", type="model")


def leave_sweep() -> None:
    """Under `wandb agent` every run of a process takes the agent's id, so folds would land in one run."""
    for name in ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH", "WANDB_SERVICE"):
        os.environ.pop(name, None)


def _run_id(folder: Path) -> str:
    """The id of this folder's run, so that a resumed run is not a second one."""
    record = folder / "wandb" / "run-id"
    if not record.exists():
        write_text(record, uuid.uuid4().hex[:12])
    identity = record.read_text()
    # An offline run cannot be continued. It is logged again, whole.
    for earlier in (folder / "wandb").glob(f"offline-run-*-{glob.escape(identity)}"):
        shutil.rmtree(earlier)
    return identity


@dataclass(frozen=True)
class Tracking:
    """Where runs are logged, and whether their best checkpoints go too."""

    project: str
    checkpoints: bool = False
    group: str | None = None
    job: str = "fit"
    name: str | None = None

    def summary(self, folder: Path, config: dict[str, Any]) -> AbstractContextManager[RunLog]:
        """One more run in the group, which compares the others."""
        return replace(self, job="summary", name=f"{folder.name} summary").start(folder, config)

    @contextmanager
    def start(self, folder: Path, config: dict[str, Any]) -> Iterator[RunLog]:
        wandb = _client()
        try:
            settings = wandb.Settings(
                silent=True, console="off", disable_git=True, disable_code=True, x_disable_meta=True,
                x_disable_stats=True, x_save_requirements=False,
            )  # fmt: skip
            ambient = wandb.setup().settings
            mode = "offline" if ambient.mode == "online" and not _logged_in(ambient) else ambient.mode
            run = wandb.init(
                project=self.project,
                id=ambient.run_id or _run_id(folder),
                resume="allow" if mode == "online" else None,
                name=self.name or folder.resolve().name,
                group=self.group,
                job_type=self.job,
                config=config,
                dir=folder.absolute(),  # the process that writes may have another working folder
                mode=mode,
                reinit="create_new",
                settings=settings,
            )
        except wandb.Error as error:
            raise UserError(f"W&B refused the run: {error} Set WANDB_MODE=offline to log to disk.") from error
        with run:
            if run.offline:
                path = shlex.quote(str(Path(run.dir).parent))
                if self.job == "summary":
                    path = f"$(find {shlex.quote(str(folder))} -type d -name 'offline-run-*')"
                log.info("W&B logs offline. To upload: wandb login && wandb sync %s", path)
            elif run.url:
                log.info("W&B: %s", run.url)
            yield RunLog(run)
