"""Find and read the YAML presets."""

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
