"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from slrzoo.errors import require_range
from slrzoo.workers import Executor, LocalExecutor

if TYPE_CHECKING:
    from slrzoo.data import SignData

DATA_SETTINGS = "A dataset takes any --config preset and --data.NAME setting of `fit`."


def add_executor(parser: ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="processes at once (default: one a core)")


def executor(args: Namespace) -> Executor:
    require_range("--workers", 1 if args.workers is None else args.workers, 1)
    return LocalExecutor(args.workers)


def dataset(root: Path, settings: list[str]) -> "SignData":
    from slrzoo.experiments.config import build_data, parse_config

    return build_data(parse_config([*settings, f"--data.root={root}"])["data"])


def parse_with_settings(parser: ArgumentParser, argv: list[str]) -> tuple[Namespace, list[str]]:
    """The command's own options, and the settings that are meant for the config, each with its value."""
    own, settings, arguments = [], [], iter(argv)
    for argument in arguments:
        name = argument.partition("=")[0]
        if name in ("--config", "-c") or name.startswith(("--data.", "--model.", "--trainer.")):
            settings += [argument] if "=" in argument else [argument, next(arguments, "")]
        else:
            own.append(argument)
    return parser.parse_intermixed_args(own), settings
