"""From a command line and presets to a plain config, and from that to objects."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.accelerators import Accelerator
from pytorch_lightning.cli import LightningArgumentParser
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import ClusterEnvironment, LayerSync, Precision
from pytorch_lightning.profilers import Profiler
from pytorch_lightning.strategies import Strategy

from slrzoo.data import SignData
from slrzoo.errors import UserError, require_range
from slrzoo.io.files import write_text
from slrzoo.loading import model_file, pretrained
from slrzoo.models import Classical, SignModel
from slrzoo.models.checkpoint import read_checkpoint, trusted_class
from slrzoo.presets import DEFAULT_MODEL, find_config, find_configs, presets, read_yaml

Config = dict[str, Any]
_TRAINER_DEFAULTS = {"devices": 1, "logger": False, "num_sanity_val_steps": 0, "enable_model_summary": False}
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


def _split_options(argv: Sequence[str]) -> list[str]:
    return [piece for arg in argv for piece in (arg.split("=", 1) if arg.startswith("--") else [arg])]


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


def _resolve(argv: Sequence[str], default: str) -> list[str]:
    """Put presets' files in, the default model among them, ahead of the options that adjust them."""
    name: str | None = None
    configs, options = [], []
    arguments = iter(_split_options(argv))
    for argument in arguments:
        if argument in ("--config", "-c"):
            for path in find_configs(next(arguments, "")):
                configs.append(path)
                model = read_yaml(path).get("model")
                if isinstance(model, str) or (isinstance(model, dict) and "class_path" in model):
                    joined = (
                        name
                        and path in presets("heads").values()
                        and configs[-2] in presets("embed").values()
                    )
                    name = f"{name}+{path.stem}" if joined else read_yaml(path).get("name") or path.stem
        elif argument == "--data.test_signers":
            # As YAML, signer 010 would be the number 8.
            names = re.findall(r"[^\[\],'\"\s][^\[\],'\"]*", next(arguments, ""))
            options += [argument, repr([name.strip() for name in names])]
        elif options[-1:] == ["--print_config"] and not argument.startswith("-"):
            options[-1] += f"={argument}"
        else:
            options.append(argument)
    if "--init" in options[:-1]:
        own_name, settings = _fine_tuning(options[options.index("--init") + 1], keep_model=name is not None)
        return [*settings, *(f"--config={path}" for path in configs), f"--name={name or own_name}", *options]
    if name is None and "--model" not in options:
        configs.insert(0, find_config(name := default))
    return [*(f"--config={path}" for path in configs), f"--name={name or 'model'}", *options]


def _cause(error: ArgumentError) -> str:
    """The parser's message, less its account of the types that it tried."""
    noise = r"Parser key|Does not validate|Subtypes|Errors:|Problem with given|Given value|.*'NoneType'"
    lines = [line.strip(" -.") for line in str(error).splitlines()]
    setting = ".".join(re.findall(r'Parser key "(.*?)"', str(error)))
    cause = ". ".join(line for line in lines if line and not re.match(noise, line)) or str(error)
    advice = " Put text in quotes, or YAML reads it as a number." * ("Expected a <class 'str'>" in cause)
    return f"{setting}: " * bool(setting) + re.sub(r"<class '(.*?)'>", r"\1", cause) + f".{advice}"


def parse_config(argv: Sequence[str], default: str = DEFAULT_MODEL) -> Config:
    """Every setting of a run, as plain values. `--print_config` prints them and exits."""
    parser = _parser()
    try:
        with warnings.catch_warnings():
            # Version 5 will stop keeping the data settings when a later preset names the class.
            warnings.filterwarnings("ignore", "(?s).*(JsonargparseDeprecationWarning|Changing class_path)")
            parsed = parser.parse_args(_resolve(argv, default))
        config: Config = yaml.safe_load(parser.dump(parsed, skip_unset=False))
    except ArgumentError as error:
        raise UserError(f"{_cause(error)} See the settings with `slrzoo fit --print_config`.") from error
    require_range("--seed_everything", config["seed_everything"], 0, 2**32 - 1)
    settings = config["data"]["init_args"]
    # A config must still find its files when it is used from another folder.
    for key, value in settings.items():
        if isinstance(value, str) and (key == "root" or (key == "layout" and Path(value).is_file())):
            settings[key] = str(Path(value).expanduser().absolute())
    if config["init"] and Path(config["init"]).exists() and config["init"] not in pretrained():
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
    stored = read_yaml(path)
    if set(stored) != {"name", "init", "seed_everything", "trainer", "model", "data"} or not all(
        isinstance(stored[section], dict) for section in ("trainer", "model", "data")
    ):
        raise UserError(f"{path} is not a config that `slrzoo fit` wrote.")
    trusted_class(stored["model"].get("class_path"), SignModel, path)
    trusted_class(stored["data"].get("class_path"), SignData, path)
    for name in _dotted_names(stored["trainer"]):
        trusted_class(name, _TRAINER_PARTS, path)


def build_data(section: Config, source: object = "The config") -> SignData:
    return trusted_class(section.get("class_path"), SignData, source)(**section.get("init_args", {}))


def build_model(section: Config, data: SignData, labels: list[str] | None = None) -> SignModel:
    family = trusted_class(section["class_path"], SignModel, "The config")
    return family(
        labels=labels or data.labels, layout=data.layout, recipes=data.recipes, **section["init_args"]
    )


def skipping_an_unread_face(config: Config) -> Config:
    parts = config["model"]["init_args"].get("parts")
    unread = parts and not {"face", "mouth"} & set(parts) and config["data"]["init_args"]["face"] is None
    return with_data(config, face=False) if unread else config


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
