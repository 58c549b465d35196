"""The stock Trainer, set up from a config to write a run folder."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.cli import LightningArgumentParser
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from slrzoo.devices import accelerator
from slrzoo.errors import UserError
from slrzoo.models.checkpoint import SafeCheckpointIO
from slrzoo.models.precision import computes_bf16
from slrzoo.training.callbacks import EpochBar, RunRecorder, SeedEachEpoch
from slrzoo.training.config import Config


def _arguments(section: Config) -> Config:
    """The Trainer's arguments, with any callbacks, loggers and plugins that they name built."""
    named = {key: value for key, value in section.items() if "class_path" in str(value)}
    if not named:
        return dict(section)
    parser = LightningArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Trainer, "trainer", instantiate=False, sub_configs=True)
    built = parser.instantiate(parser.parse_object({"trainer": named}))["trainer"]
    return {**section, **{key: built[key] for key in named}}


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given] * (given is not None)


def build_trainer(config: Config, recorder: RunRecorder) -> Trainer:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    arguments = _arguments(config["trainer"])
    if any(word in str(arguments["strategy"]).lower() for word in ("spawn", "fork", "notebook")):
        raise UserError(f"`trainer.strategy {arguments['strategy']}` cannot write a run folder. Use ddp.")
    if str(arguments["precision"]) in ("64", "64-true", "16-true", "bf16-true"):
        raise UserError("Preprocessing runs in 32 bits. Use `trainer.precision 32`, 16-mixed or bf16-mixed.")
    if isinstance(arguments["accelerator"], str):
        arguments["accelerator"] = accelerator(arguments["accelerator"])
    fastest = "bf16-mixed" if computes_bf16(str(arguments["accelerator"])) else "32-true"
    arguments["precision"] = arguments["precision"] or fastest
    callbacks = [*_listed(arguments["callbacks"]), SeedEachEpoch(config["seed_everything"]), recorder]
    arguments |= {
        "callbacks": callbacks + [EpochBar()] * (arguments["enable_progress_bar"] is not False),
        "plugins": [*_listed(arguments["plugins"]), SafeCheckpointIO()],
        "default_root_dir": arguments["default_root_dir"] or recorder.folder,
        "enable_progress_bar": False,  # Lightning's bar writes to stdout
        "enable_checkpointing": True,
    }
    try:
        return Trainer(**arguments)
    except (MisconfigurationException, ValueError) as error:
        raise UserError(f"The trainer settings cannot be used: {error}") from error


@contextmanager
def without_advice() -> Iterator[None]:
    """Drop Lightning's advice on choices that slrzoo made for the user."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(does not have many workers|LeafSpec|have no logger configured)")
        warnings.filterwarnings("ignore", ".*(Total length of|smaller than the logging interval)")
        yield
