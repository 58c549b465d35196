"""From a command line and presets to a plain config, and from that to objects."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.accelerators import Accelerator
from pytorch_lightning.cli import LightningArgumentParser
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import ClusterEnvironment, LayerSync, Precision
from pytorch_lightning.profilers import Profiler
from pytorch_lightning.strategies import Strategy

from slrzoo.classical import Classical
from slrzoo.data import SignData
from slrzoo.datasets import SignDataset
from slrzoo.datasets.concatenated import by_name
from slrzoo.datasets.settings import extraction_for, split_options
from slrzoo.errors import UserError, require_range
from slrzoo.io.files import write_text
from slrzoo.loading import PRETRAINED, model_file
from slrzoo.models import SignModel
from slrzoo.models.checkpoint import read_checkpoint, trusted_class
from slrzoo.models.migrations import migrate_model
from slrzoo.presets import DEFAULT_MODEL, find_config, find_configs, parsing, presets, read_yaml, signer_list

Config = dict[str, Any]
_TRAINER_DEFAULTS = {"devices": 1, "logger": False, "num_sanity_val_steps": 0, "enable_model_summary": False}
# For a class that no preset gives a schedule. Lightning's own default is 1,000.
_EPOCHS = 30
_MOVED_DATA = {"slrzoo.data.EmbeddedClips": "slrzoo.classical.EmbeddedClips"}
_FROM_DATA = {"labels", "layout", "recipes", "fitted"}
_TRAINER_PARTS = (Accelerator, Callback, ClusterEnvironment, LayerSync, Logger, Precision, Profiler, Strategy)


def _new_parser() -> LightningArgumentParser:
    parser = LightningArgumentParser(prog="slrzoo fit", exit_on_error=False, description="")
    parser.add_argument("--config", action="config", help="A preset's name or a YAML file; may repeat.")
    parser.add_argument("--name", type=str, default="", help="The model's name in reports and W&B.")
    parser.add_argument("--init", type=str | None, default=None, help="A model to fine-tune.")
    parser.add_argument("--seed_everything", "--seed", type=int, default=0, help="Seeds weights and batches.")
    parser.add_lightning_class_args(Trainer, "trainer")
    parser.set_defaults({f"trainer.{name}": value for name, value in _TRAINER_DEFAULTS.items()})
    parser.add_subclass_arguments(SignModel, "model", skip=_FROM_DATA, required=True)
    parser.add_subclass_arguments(SignData, "data", default={"class_path": "slrzoo.data.SignData"})
    return parser


_parser = cache(_new_parser)


def _fine_tuning(init: str, keep_model: bool) -> tuple[str, list[str]]:
    """A name, and options for the model of `init` on a shorter schedule, unless a preset names the model."""
    checkpoint = read_checkpoint(model_file(init))
    family = trusted_class(checkpoint["slrzoo"].get("class_path"), SignModel, init)
    if issubclass(family, Classical):
        raise UserError(f"{init} is a classical head, which cannot be fine-tuned.")
    settings = {key: value for key, value in checkpoint["hyper_parameters"].items() if key not in _FROM_DATA}
    model = {"class_path": checkpoint["slrzoo"]["class_path"], "init_args": settings}
    return "fine-tuned", [] if keep_model else [
        f"--model={json.dumps(model)}",
        f"--config={find_config('fine_tune')}",
    ]


def migrated(config: Config) -> Config:
    """A config, or any part of one, that an earlier release may have written."""
    config = dict(config)
    if isinstance(config.get("model"), dict):
        config["model"] = migrate_model(config["model"])
    if isinstance(data := config.get("data"), dict) and str(data.get("class_path")) in _MOVED_DATA:
        config["data"] = data | {"class_path": _MOVED_DATA[data["class_path"]]}
    return config


def is_model_class(name: str) -> bool:
    """Whether this is the dotted name of a model's class that has been imported."""
    module, _, attribute = name.rpartition(".")
    found = vars(sys.modules[module]).get(attribute) if module in sys.modules else None
    return isinstance(found, type) and issubclass(found, SignModel)


def _configs(names: Sequence[str]) -> tuple[list[str], str | None]:
    """Each preset, file or class as the parser takes it, and the name of the model, if one is given."""
    configs, chosen, before = [], None, None
    for name in names:
        if is_model_class(name):
            configs.append(json.dumps({"model": {"class_path": name}}))
            chosen = name.rpartition(".")[2]
            continue
        for path in find_configs(name):
            content = migrated(stored := read_yaml(path))
            # From a path the parser would read it unmigrated, and in the locale's encoding.
            configs.append(
                str(path) if content == stored and path.read_bytes().isascii() else yaml.safe_dump(content)
            )
            if isinstance(model := content.get("model"), str) or "class_path" in str(model):
                joined = path in presets("heads").values() and before in presets("embed").values()
                chosen = f"{chosen}+{path.stem}" if joined else content.get("name") or path.stem
            before = path
    return [f"--config={config}" for config in configs], chosen


def model_name(config: str) -> str:
    """What a run of this preset, file or class is called."""
    return _configs([config])[1] or DEFAULT_MODEL


def _resolve(argv: Sequence[str], default: str) -> list[str]:
    """Put presets' files in, the default model among them, ahead of the options that adjust them."""
    names, roots, options = [], [], []
    arguments = iter(split_options(argv))
    for argument in arguments:
        if argument in ("--config", "-c"):
            names.append(next(arguments, ""))
        elif argument == "--data.root":
            roots.append(next(arguments, ""))
        elif argument == "--data.test_signers":
            options += [argument, repr(signer_list(next(arguments, "")))]
        elif options[-1:] == ["--print_config"] and not argument.startswith("-"):
            options[-1] += f"={argument}"
        else:
            options.append(argument)
    if len(roots := list(dict.fromkeys(roots))) > 1:
        options[:0] = ["--data=slrzoo.data.Concatenated", f"--data.datasets={json.dumps(by_name(roots))}"]
    else:
        options[:0] = [f"--data.root={root}" for root in roots]
    configs, name = _configs(names)
    if "--init" in options[:-1]:
        own_name, settings = _fine_tuning(options[options.index("--init") + 1], keep_model=name is not None)
        configs, name = settings + configs, name or own_name
    elif "--model" in options[:-1]:
        given = options[options.index("--model") + 1].rpartition(".")[2]
        name = name or (given if given.isidentifier() else None)
    elif name is None:
        configs.insert(0, f"--config={find_config(name := default)}")
    return [*configs, f"--name={name or 'model'}", *options]


def parse_config(argv: Sequence[str], default: str = DEFAULT_MODEL) -> Config:
    """Every setting of a run, as plain values. `--print_config` prints them and exits."""
    with parsing():
        parsed = _parser().parse_args(_resolve(argv, default))
        config: Config = yaml.safe_load(_parser().dump(parsed, skip_unset=False, skip_validation=True))
    require_range("`seed`", config["seed_everything"], 0, 2**32 - 1)
    settings, trainer = config["data"]["init_args"], config["trainer"]
    if trainer["max_epochs"] is None and trainer["max_steps"] < 0 and not trainer["max_time"]:
        trainer["max_epochs"] = _EPOCHS
    # A config must still find its files when it is used from another folder.
    parts = settings.get("datasets") or {}
    parts |= {name: {"root": part} for name, part in parts.items() if isinstance(part, str)}
    for own in (settings, *parts.values()):
        for key, value in own.items():
            if isinstance(value, str) and (key == "root" or (key == "layout" and Path(value).is_file())):
                own[key] = str(Path(value).expanduser().absolute())
    if config["init"] and Path(config["init"]).exists() and config["init"] not in PRETRAINED:
        config["init"] = str(Path(config["init"]).absolute())
    return config


def _dotted_names(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _dotted_names(item)
    elif isinstance(value, str):
        # The parser reads a string as YAML too, and imports any dotted name that stands for a class.
        try:
            inner = yaml.safe_load(value)
        except yaml.YAMLError:
            inner = value
        if isinstance(inner, dict | list) or (isinstance(inner, str) and inner != value):
            yield from _dotted_names(inner)
        elif re.fullmatch(r"[^\W\d]\w*(\.\w+)+", value):
            yield value


def check_stored_config(path: Path) -> None:
    """Refuse a run's config.yaml if parsing it would import anything."""
    stored = migrated(read_yaml(path))
    if set(stored) != {"name", "init", "seed_everything", "trainer", "model", "data"} or not all(
        isinstance(stored[section], dict) for section in ("trainer", "model", "data")
    ):
        raise UserError(f"{path} is not a config that `slrzoo fit` wrote.")
    trusted_class(stored["model"].get("class_path"), SignModel, path)
    trusted_class(stored["data"].get("class_path"), SignData, path)
    for name in _dotted_names(stored["trainer"]):
        trusted_class(name, _TRAINER_PARTS, path)


def build_data(section: Config, source: object = "The config") -> SignData:
    section = migrated({"data": section})["data"]
    return trusted_class(section.get("class_path"), SignData, source)(**section.get("init_args", {}))


def model_class(section: Config) -> type[SignModel]:
    return trusted_class(section["class_path"], SignModel, "The config")


def build_model(section: Config, dataset: SignDataset, labels: list[str] | None = None) -> SignModel:
    return model_class(section)(
        labels=labels or dataset.labels,
        layout=dataset.layout,
        recipes=dict(dataset.recipes),
        **section["init_args"],
    )


def extracting_what_is_read(config: Config) -> Config:
    return with_data(config, **extraction_for(config["model"]["init_args"], config["data"]["init_args"]))


def flat_config(config: Config) -> dict[str, Any]:
    """Settings under their command-line names, such as `model.lr`, alike for every model."""
    flat = {"name": config["name"], "init": config["init"], "seed": config["seed_everything"]}
    for section in ("model", "data"):
        flat[f"{section}.class_path"] = config[section]["class_path"]
        flat |= {f"{section}.{key}": value for key, value in config[section]["init_args"].items()}
    return flat | {f"trainer.{key}": value for key, value in config["trainer"].items() if value is not None}


def with_data(config: Config, **settings: Any) -> Config:
    changed = deepcopy(config)
    changed["data"]["init_args"] |= settings
    return changed


def write_config(path: Path, config: Config) -> None:
    write_text(path, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
