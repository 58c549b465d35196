"""The Python interface, which the commands call. Each function imports what it needs when it runs."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from slrzoo.errors import UserError, require_range
from slrzoo.loading import load, model_file
from slrzoo.presets import DEFAULT_MODEL, as_options, presets
from slrzoo.workers import Executor, LocalExecutor, preload

if TYPE_CHECKING:
    import pandas as pd

    from slrzoo.data import SignData
    from slrzoo.models import SignModel
    from slrzoo.runtime import Recognizer
    from slrzoo.training.benchmark import BenchmarkResult
    from slrzoo.training.few_shots import ShotsResult
    from slrzoo.training.runner import Runner
    from slrzoo.training.tracking import Tracking
    from slrzoo.training.tune import TuneResult

# A folder, a manifest as a file or a DataFrame, or several of these to concatenate.
Root = Union[str, Path, "pd.DataFrame"]
Data = Root | Sequence[Root] | Mapping[str, Root] | None
# By name, as in `{"trainer.max_epochs": 20}`, or as the arguments of a command.
Settings = Mapping[str, Any] | Sequence[str] | None
# A preset, a YAML file or a model's class.
Model = str | Path | type
# DDP starts the program again in each process, and all must agree on the folder.
_CHOSEN_FOLDER = "SLRZOO_DDP_FOLDER"


@dataclass(frozen=True)
class Run:
    """A finished run: its folder, and what its `metrics.json` holds."""

    folder: Path
    metrics: dict[str, Any] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def load(self) -> "Recognizer":
        return load(self.folder)

    def export(self, path: str | Path | None = None, card: bool = False) -> Path:
        """Write the ONNX file, by default as `model.onnx` in the folder, and a model `card` beside it."""
        from slrzoo.training.exporting import write_card

        export_onnx(self.folder, path := Path(path or self.folder / "model.onnx"))
        if card:
            write_card(self.folder / "best.ckpt", path)
        return path


def _name(model: Model) -> str:
    return f"{model.__module__}.{model.__qualname__}" if isinstance(model, type) else str(model)


def _arguments(model: Model | None, data: Data, settings: Settings, **more: Any) -> list[str]:
    from slrzoo.datasets.concatenated import by_name
    from slrzoo.datasets.corpus import saved_manifest

    given = {name: str(value) for name, value in more.items() if value is not None}
    named = dict(settings) if isinstance(settings, Mapping) else {}

    def located(root: Any) -> str:
        if isinstance(root, str | os.PathLike):
            return str(Path(root).expanduser().absolute())
        return str(saved_manifest(root, named.pop("data.columns", None)))

    if isinstance(data, Mapping | list | tuple):
        roots = (
            {n: located(r) for n, r in data.items()}
            if isinstance(data, Mapping)
            else by_name([*map(located, data)])
        )
        given |= {"data": "slrzoo.data.Concatenated", "data.datasets": json.dumps(roots)}
    elif data is not None:
        given["data.root"] = located(data)
    first = [f"--config={_name(model)}"] if model else []
    return [
        *first,
        *as_options(given),
        *(as_options(named) if isinstance(settings, Mapping) else settings or []),
    ]


def _tracking(wandb: "str | Tracking | None") -> "Tracking | None":
    from slrzoo.training.tracking import Tracking

    return Tracking(wandb) if isinstance(wandb, str) else wandb


def _runner(executors: tuple[Executor, Executor], threads: int, wandb: "str | Tracking | None") -> "Runner":
    from slrzoo.training.runner import Runner

    require_range("`threads`", threads, 1)
    return Runner(*executors, threads, _tracking(wandb))


def list_models() -> list[str]:
    """The presets that `fit` and `create_model` take."""
    return list(presets("model"))


def create_model(
    name: Model = DEFAULT_MODEL, *, labels: Sequence[str], layout: Any = "holistic", **settings: Any
) -> "SignModel":
    """A preset as an untrained LightningModule. `settings` replace the preset's, as in `lr=1e-3`."""
    from slrzoo.io.aspect import AUTO
    from slrzoo.training.config import model_class, parse_config

    recipes = settings.pop("recipes", {"landmarks": {"aspect": AUTO}})
    changes = {f"model.{key}": value for key, value in settings.items()}
    section = parse_config([f"--config={_name(name)}", *as_options(changes)])["model"]
    return model_class(section)(labels=labels, layout=layout, recipes=recipes, **section["init_args"])


def fit(
    model: Model | None = None,
    data: Data = None,
    *,
    out: str | Path | None = None,
    init: str | Path | Run | None = None,
    settings: Settings = None,
    resume: bool = False,
    wandb: "str | Tracking | None" = None,
    executor: Executor | None = None,
) -> Run:
    """Train a model, test it once and write the run folder `out`, by default a new one under `runs/`.

    `init` is a model to fine-tune, and `wandb` a project to log to. With `resume`, the run in `out` goes on.
    """
    from slrzoo.training.head_start import head_start
    from slrzoo.training.output_lock import new_folder

    arguments = _arguments(model, data, settings, init=init and os.fspath(init))
    if resume and out is None:
        raise UserError("Say which run to resume, with `out`.")
    executor = executor or LocalExecutor()
    with nullcontext(executor) if resume else head_start(arguments, executor) as executor:
        preload("slrzoo.training.run")
        from slrzoo.training import run
        from slrzoo.training.config import check_stored_config, parse_config

        if resume and out and not any(argument.startswith("--config") for argument in arguments):
            if (stored := Path(out, "config.yaml")).exists():
                check_stored_config(stored)
                arguments.insert(0, f"--config={stored}")
            elif not arguments:
                raise UserError(f"{out} holds no config.yaml, so there is no run to resume.")
        config = parse_config(arguments)
    if out is None:
        inherited = os.environ.get(_CHOSEN_FOLDER) if os.environ.get("LOCAL_RANK", "0") != "0" else None
        out = os.environ[_CHOSEN_FOLDER] = str(inherited or new_folder(config["name"]))
    return Run(Path(out), run.fit(config, Path(out), resume, _tracking(wandb), executor=executor) or {})


def evaluate(
    model: str | Path | Run, data: Data = None, *, split: str = "test", settings: Settings = None
) -> dict[str, Any]:
    """A stored model's scores on the `test` or `val` clips of its own run, or of other `data`."""
    preload("slrzoo.training.evaluate")
    from slrzoo.training.config import parse_config
    from slrzoo.training.evaluate import score_model

    path, arguments = model_file(os.fspath(model)), _arguments(None, data, settings)
    return score_model(path, split, parse_config(arguments)["data"] if arguments else None)[0]


def calibrate(model: "SignModel", data: "SignData") -> None:
    """Calibrate a model that a stock Trainer fitted on `data`, and record the clips that it has seen."""
    from slrzoo.training.provenance import calibrate_in_place

    calibrate_in_place(model, data.dataset.read_as(model.reads))


def export_onnx(model: "SignModel | str | Path | Run", path: str | Path) -> float:
    """Write a module or a stored model as one ONNX file. Gives its largest difference from the source."""
    from slrzoo import export
    from slrzoo.models import SignModel
    from slrzoo.training.exporting import checkpoint_file, replacing_export

    module = model if isinstance(model, SignModel) else SignModel.load_from_checkpoint(checkpoint_file(model))
    with replacing_export(Path(path)):
        return export.export_onnx(module, path)


def benchmark(
    models: Sequence[Model] = (),
    data: Data = None,
    *,
    out: str | Path | None = None,
    protocols: Sequence[str | None] = (None,),
    seeds: int = 1,
    grid: str | None = None,
    settings: Settings = None,
    wandb: "str | Tracking | None" = None,
    threads: int = 1,
    executors: tuple[Executor, Executor] = (LocalExecutor(), LocalExecutor()),
) -> "BenchmarkResult":
    """Run models x folds x seeds on the same splits. `executors` train and extract."""
    preload("slrzoo.training.benchmark")
    from slrzoo.training.benchmark import benchmark
    from slrzoo.training.grid import variants
    from slrzoo.training.output_lock import new_folder

    configs = variants([_name(model) for model in models], grid, _arguments(None, data, settings))
    folder = Path(out or new_folder("benchmark"))
    return benchmark(configs, folder, protocols, seeds, _runner(executors, threads, wandb))


def benchmark_shots(
    shots: Sequence[int],
    data: Data = None,
    *,
    models: Sequence[Model] = (),
    init: str | Path | Run = "wlasl2000",
    out: str | Path | None = None,
    draws: int = 3,
    settings: Settings = None,
    wandb: "str | Tracking | None" = None,
    threads: int = 1,
    executors: tuple[Executor, Executor] = (LocalExecutor(), LocalExecutor()),
) -> "ShotsResult":
    """Compare `models` from scratch with `init` fine-tuned and taught, on so many clips a sign."""
    from slrzoo.training.few_shots import few_shots
    from slrzoo.training.grid import variants
    from slrzoo.training.output_lock import new_folder

    arguments = _arguments(None, data, settings)
    configs = {
        f"{name} from scratch": c for name, c in variants([*map(_name, models)], None, arguments).items()
    }
    configs |= variants([], None, [*arguments, f"--init={os.fspath(init)}"])
    folder = Path(out or new_folder("shots"))
    return few_shots(configs, folder, shots, draws, _runner(executors, threads, wandb))


def tune(
    model: Model | None = None,
    data: Data = None,
    *,
    out: str | Path | None = None,
    trials: int = 50,
    space: str = "default",
    search: str = "tpe",
    settings: Settings = None,
    wandb: "str | Tracking | None" = None,
    threads: int = 1,
    executors: tuple[Executor, Executor] = (LocalExecutor(), LocalExecutor()),
) -> "TuneResult":
    """Search settings on validation clips, and write the best as a config. `executors` train and extract."""
    preload("slrzoo.training.tune")
    from slrzoo.training.output_lock import new_folder
    from slrzoo.training.tune import tune

    arguments, folder = _arguments(model, data, settings), Path(out or new_folder("tune"))
    return tune(arguments, folder, space, search, trials, _runner(executors, threads, wandb))
