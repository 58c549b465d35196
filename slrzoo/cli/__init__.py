"""The `slrzoo` command. Each subcommand is a module whose `run` does its own heavy imports."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from slrzoo import __version__
from slrzoo.cli.naming import OptionNames
from slrzoo.errors import EnvironmentFailure, UserError, install_advice
from slrzoo.user_code import import_user_code
from slrzoo.workers import collect_less_often

COMMANDS = {
    "fit": "Train a model, test it once and write a run folder.",
    "validate": "Score a run or checkpoint on validation clips.",
    "test": "Score a run or checkpoint on test clips, its own or others.",
    "predict": "Recognise the sign in each clip.",
    "export": "Write a model as one ONNX file, checked against its source.",
    "teach": "Add signs to a model from a few examples each, with no training.",
    "transcribe": "Find the signs in long recordings, with their times.",
    "serve": "Serve a model over HTTP, with a page for the camera.",
    "live": "Recognise signs from a camera or a long video, as they end.",
    "record": "Record clips of a sign into a dataset.",
    "benchmark": "Run models x folds x seeds on the same splits, and compare them.",
    "tune": "Search settings on validation data, and write a config for `fit`.",
    "embed": "Write one vector a clip, from fixed encoders or a trained model.",
    "heads": "Fit classical models on embeddings, over every fold of a protocol.",
    "extract": "Write the landmarks or other streams of videos, or convert landmark files.",
    "inspect": "Show what is in a dataset and what is wrong with it, or draw one clip.",
    "list": "Show the presets and the pretrained models.",
}
_RUNTIME_COMMANDS = ("predict", "live", "teach", "transcribe", "serve", "extract", "record")


def _after_imports(command: argparse.ArgumentParser, argv: Sequence[str]) -> list[str]:
    """Import what `--import` names, which must precede any parsing of classes. Gives the other arguments."""
    early = argparse.ArgumentParser(prog=command.prog, add_help=False, allow_abbrev=False)
    for parser in (early, command):
        parser.add_argument(
            "--import",
            dest="imports",
            action="append",
            default=[],
            metavar="FILE_OR_MODULE",
            help="import your own classes first; may repeat",
        )
    args, rest = early.parse_known_args(argv)
    import_user_code(args.imports)
    return rest


def _command(argv: Sequence[str]) -> str:
    parser = argparse.ArgumentParser(prog="slrzoo", description="Recognise isolated signs.")
    parser.add_argument("--version", action="version", version=f"slrzoo {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser.parse_args(argv[:1] or ["--help"]).command


def _run(name: str, parser: argparse.ArgumentParser, argv: Sequence[str]) -> int:
    if name in ("live", "record"):
        importlib.import_module("slrzoo.apps.window")  # OpenCV's window hangs if PyAV was loaded first
    rest = _after_imports(parser, argv)
    try:
        return importlib.import_module(f"slrzoo.cli.{name}").run(parser, rest) or 0
    except ImportError as error:
        raise EnvironmentFailure(f"{error}. {install_advice(error, name in _RUNTIME_COMMANDS)}") from error
    except MemoryError as error:
        raise EnvironmentFailure(f"Memory ran out ({error}). Close other programs.") from error


def main(argv: Sequence[str] | None = None) -> int:
    """Results go to stdout and notes to stderr. A user's mistake gives exit status 2."""
    if argv is None:
        collect_less_often()
        argv = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # labels come in every script
    name = _command(argv)
    parser = argparse.ArgumentParser(prog=f"slrzoo {name}", description=COMMANDS[name], allow_abbrev=False)
    log, handler = logging.getLogger("slrzoo"), logging.StreamHandler()
    handler.setFormatter(names := OptionNames(parser))
    log.addHandler(handler)
    log.setLevel(
        logging.INFO if os.environ.get("LOCAL_RANK", "0") == "0" else logging.ERROR
    )  # DDP: one voice
    log.propagate = False
    try:
        return _run(name, parser, argv[1:])
    except BrokenPipeError:  # as in `slrzoo predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, EnvironmentFailure, OSError) as error:
        print(f"slrzoo: error: {names.rewrite(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
