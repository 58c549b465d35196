"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slrzoo.errors import UserError, require_range
from slrzoo.workers import Executor, LocalExecutor

if TYPE_CHECKING:
    from slrzoo.datasets import Corpus
    from slrzoo.training.tracking import Tracking

DATA_SETTINGS = "A dataset takes any --config preset and --data.NAME setting of `fit`."


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a run folder, a .ckpt or .onnx file, or a pretrained name"
    )


def add_engine(parser: ArgumentParser) -> None:
    from slrzoo.extract.recipes import DEFAULT_ENGINE, ENGINE_VERSIONS

    parser.add_argument("--engine", choices=ENGINE_VERSIONS, help=f"for videos (default: {DEFAULT_ENGINE})")


def add_camera(parser: ArgumentParser, file: str) -> None:
    parser.add_argument("--source", default="0", metavar="N|FILE", help=f"a camera (default: 0), or {file}")
    parser.add_argument("--no-window", action="store_true", help="open no window, though there is a display")


def add_executor(parser: ArgumentParser) -> None:
    parser.add_argument("--executor", choices=["local", "ray"], default="local", help="where jobs run")
    parser.add_argument("--address", help="a Ray cluster, or `auto` (default: start Ray on this machine)")
    parser.add_argument("--workers", type=int, metavar="N", help="jobs at once (default: one a core or GPU)")


def executor(args: Namespace, training: bool = False) -> Executor:
    """On Ray, training jobs take a GPU each, where there are any."""
    require_range("--workers", 1 if args.workers is None else args.workers, 1)
    threads = getattr(args, "threads", 1)
    require_range("--threads", threads, 1)
    if args.executor == "ray" or args.address:
        from slrzoo.training.ray_executor import RayExecutor

        return RayExecutor(args.address, args.workers, threads, gpus=training)
    return LocalExecutor(args.workers)


def add_tracking(parser: ArgumentParser) -> None:
    parser.add_argument("--wandb", metavar="PROJECT", help="log to Weights & Biases")
    parser.add_argument(
        "--wandb-checkpoints", action="store_true", help="upload best checkpoints as artifacts"
    )


def tracking(args: Namespace) -> "Tracking | None":
    from slrzoo.training.tracking import Tracking

    if args.wandb_checkpoints and not args.wandb:
        raise UserError("--wandb-checkpoints needs --wandb PROJECT.")
    return Tracking(args.wandb, args.wandb_checkpoints) if args.wandb else None


def add_many_runs(parser: ArgumentParser) -> None:
    """What `benchmark` and `tune` share."""
    parser.epilog = (
        "Any --config and --data.NAME, --model.NAME or --trainer.NAME of `fit` applies to every run."
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="the same command goes on where it stopped")
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="CPU threads a run (default: 1)")
    add_executor(parser)
    add_tracking(parser)


def many_runs(args: Namespace) -> dict[str, Any]:
    """Those options, as the Python interface takes them."""
    executors = executor(args, training=True), executor(args)
    return {"out": args.out, "threads": args.threads, "wandb": tracking(args), "executors": executors}


def _data_settings(settings: list[str]) -> tuple[list[str], dict[str, str]]:
    pairs = [setting.removeprefix("--").split("=", 1) for setting in settings]
    configs = [value for name, value in pairs if name == "config"]
    return configs, {
        name[5:].removeprefix("init_args."): value for name, value in pairs if name[:5] == "data."
    }


def corpus(root: Path, settings: list[str]) -> "Corpus":
    """The dataset at `root`, as the settings describe it. This imports no torch."""
    from slrzoo.datasets.settings import corpus_from

    configs, given = _data_settings(settings)
    return corpus_from(configs, given | {"root": str(root)})


def describe_data(settings: list[str]) -> bool:
    """Whether the settings say more of a dataset than a model's preset does."""
    from slrzoo.datasets.settings import data_section

    return bool(settings) and any(data_section(*_data_settings(settings)))


def stream_recipe(name: str, settings: list[str]) -> dict[str, Any]:
    """The stream by its name, as the model in the settings would read it. Empty for the landmarks."""
    if name == "landmarks":
        return {}
    from slrzoo.extract.streams import new_recipe

    if not any(setting.startswith(("--config", "--model.")) for setting in settings):
        return {name: new_recipe(name, {})}
    from slrzoo.training.config import parse_config

    default = "attention_lstm" if name == "hand_shape" else "i3d"
    return {name: new_recipe(name, parse_config(settings, default)["model"]["init_args"])}


def parse_with_settings(parser: ArgumentParser, argv: list[str]) -> tuple[Namespace, list[str]]:
    """The command's own options, and the settings that are meant for the config, each with its value."""
    own, settings, arguments = [], [], iter(argv)
    for argument in arguments:
        argument = "--config" if argument == "-c" else argument
        name = argument.partition("=")[0]
        if name in ("--config", "--init") or name.startswith(("--data.", "--model.", "--trainer.")):
            settings.append(argument if "=" in argument else f"{argument}={next(arguments, '')}")
        else:
            own.append(argument)
    return parser.parse_intermixed_args(own), settings
