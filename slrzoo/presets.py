"""Find and read the YAML presets."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from slrzoo.errors import UserError, unknown

DEFAULT_MODEL = "conv_transformer"


def presets(*kinds: str) -> dict[str, Path]:
    """Preset files by name. A kind is a folder of `configs/`, and "" is its top level."""
    root = Path(str(resources.files("slrzoo.configs")))
    return {path.stem: path for kind in kinds for path in sorted((root / kind).glob("*.yaml"))}


def find_config(name: str, kinds: tuple[str, ...] = ("model", "embed", "heads", "data", "")) -> Path:
    """The file that a path or a preset's name stands for."""
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix.lower() in (".yaml", ".yml"):
        raise UserError(f"The config file {name} does not exist.")
    known = presets(*kinds)
    known.pop("sweep", None)  # read by W&B, not by slrzoo
    if name not in known:
        raise unknown("preset", name, known)
    return known[name]


def find_configs(name: str) -> list[Path]:
    """`geometry+vote` stands for both presets."""
    return [find_config(part) for part in ([name] if Path(name).suffix else name.split("+"))]


def summary(path: Path) -> str:
    """A preset describes itself in the comment on its first line."""
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def _refuse_repeated_keys(path: Path, document: yaml.Node | None) -> None:
    """PyYAML keeps the last, so a second `data:` section would drop the first without a word."""
    sections, seen = [document], set()
    while sections:
        if isinstance(section := sections.pop(), yaml.MappingNode) and section not in seen:
            seen.add(section)
            keys = set()
            for key, value in section.value:
                if str(key.value) in keys:
                    raise UserError(f"{path}, line {key.start_mark.line + 1}: `{key.value}` stands twice.")
                keys.add(str(key.value))
                sections.append(value)


def read_yaml(path: Path, as_text: bool = False) -> dict[str, Any]:
    """A YAML mapping. With `as_text`, names such as `007` and `no` stay as typed."""
    try:
        _refuse_repeated_keys(path, yaml.compose(text := path.read_bytes(), yaml.BaseLoader))
        content = yaml.load(text, yaml.BaseLoader if as_text else yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines.")
    return content


def as_options(settings: Mapping[str, Any]) -> list[str]:
    """`{model.lr: 0.01}` as the parser's arguments."""
    return [
        f"--{key}={value if isinstance(value, str | Path) else json.dumps(value, default=str)}"
        for key, value in settings.items()
    ]


def signer_list(text: str) -> list[str]:
    """The names in `[010, 7]`. As YAML, signer 010 would be the number 8."""
    return [name.strip() for name in re.findall(r"[^\[\],'\"\s][^\[\],'\"]*", text)]


@contextmanager
def parsing() -> Iterator[None]:
    """Turn jsonargparse's errors into ours, less its account of the types that it tried."""
    from jsonargparse import ArgumentError

    try:
        with warnings.catch_warnings():
            # Version 5 will stop keeping the data settings when a later preset names the class.
            warnings.filterwarnings("ignore", "(?s).*(JsonargparseDeprecationWarning|Changing class_path)")
            yield
    except ArgumentError as error:
        noise = r"Parser key|Does not validate|Subtypes|Errors:|Problem with given|Given value|.*'NoneType'"
        lines = [line.strip(" -.") for line in str(error).splitlines()]
        setting = ".".join(re.findall(r'Parser key "(.*?)"', str(error)))
        cause = ". ".join(line for line in lines if line and not re.match(noise, line)) or str(error)
        advice = " Put text in quotes, or YAML reads it as a number." * ("Expected a <class 'str'>" in cause)
        advice += " For a class of your own, give its file as `import`." * ("No module named" in cause)
        cause = f"{setting}: " * bool(setting) + re.sub(r"<class '(.*?)'>", r"\1", cause)
        raise UserError(f"{cause}.{advice} See the settings with `slrzoo fit --print_config`.") from error
