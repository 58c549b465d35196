"""What a benchmark compares: models, each with the changes of a grid."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from slrzoo.errors import UserError, unknown
from slrzoo.presets import DEFAULT_MODEL, as_options, find_config, find_configs, read_yaml
from slrzoo.training.config import Config, is_model_class, model_name, parse_config

MAX_VARIANTS = 1_000


def _changes(grid: dict[str, Any], source: str) -> dict[str, dict[str, Any]]:
    """Each named variant, crossed with every combination of the values under `product`."""
    variants, axes = grid.get("variants") or {"": {}}, grid.get("product") or {}
    if not isinstance(variants, dict) or not all(isinstance(v, dict | None) for v in variants.values()):
        raise UserError(
            f"{source}: `variants` must map each name to settings, as in `hands: {{model.parts: [hands]}}`."
        )
    if not isinstance(axes, dict) or not all(isinstance(values, list) and values for values in axes.values()):
        raise UserError(
            f"{source}: `product` must map each setting to a list, as in `model.frames: [16, 32]`."
        )
    changes = {}
    for (name, settings), *values in product(variants.items(), *axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        words = [str(name), *(f"{key.rpartition('.')[2]}={value}" for key, value in chosen.items())]
        changes[" ".join(filter(None, words))] = {**(settings or {}), **chosen}
        if len(changes) > MAX_VARIANTS:
            raise UserError(f"{source} has more than the limit of {MAX_VARIANTS:,} variants.")
    return changes


def variants(models: Sequence[str], grid_name: str | None, settings: Sequence[str]) -> dict[str, Config]:
    """The config of each competitor, by its name. A grid's changes win over `settings`."""
    grid = read_yaml(find_config(grid_name, ("grid",))) if grid_name else {}
    for key in grid:
        if key not in (known := ("models", "variants", "product")):
            raise unknown(f"key in {grid_name}", key, known)
    listed = grid.get("models") or [DEFAULT_MODEL]
    chosen = models or ([listed] if isinstance(listed, str) else listed)
    configs: dict[str, Config] = {}
    grid_changes = _changes(grid, str(grid_name))
    named = chosen if models or grid.get("models") else []
    asked_for = {model: model_name(model) for model in named}
    fine_tunes = not named and any(setting.startswith("--init") for setting in settings)
    for model, (variant, changes) in product(chosen, grid_changes.items()):
        config = parse_config([*[f"--config={model}"] * (not fine_tunes), *settings, *as_options(changes)])
        if model in asked_for and config["name"] != asked_for[model]:
            raise UserError(f"`config` names the model {config['name']}. List the models in `models` alone.")
        by_file = len(chosen) > 1 and not is_model_class(model)
        own = "+".join(path.stem for path in find_configs(model)) if by_file else config["name"]
        name = " ".join(filter(None, [own, variant]))
        if name in configs:
            raise UserError(
                f"Two competitors are called {name}. Give each model once, under its own file name."
            )
        configs[name] = {**config, "name": name}
    return configs
