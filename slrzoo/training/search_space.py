"""A search space: for each setting, a list of choices or a range."""

from typing import Any

from optuna import Trial

from slrzoo.errors import UserError, unknown
from slrzoo.presets import find_config, read_yaml
from slrzoo.training.config import Config, flat_config

# Any other data setting would change the validation clips, and trials could no longer be compared.
_TUNABLE_DATA = ("data.batch_size", "data.min_batches")


class SearchSpace:
    def __init__(self, name: str, base: Config) -> None:
        self.base = flat_config(base)
        name = "heads" if name == "default" and "model.classifiers" in self.base else name
        self.settings = read_yaml(find_config(name, ("search",)))
        if name == "default":
            self.settings = {key: spec for key, spec in self.settings.items() if key in self.base}
        known = [key for key in self.base if key.startswith("model.") and key != "model.class_path"]
        known += [*_TUNABLE_DATA, *(f"trainer.{key}" for key in base["trainer"])]
        for key, spec in self.settings.items():
            if key not in known:
                raise unknown(f"setting to tune in {name}", key, known)
            if isinstance(spec, list) and spec:
                continue
            try:
                # YAML reads 1e-4 as text.
                spec.update(
                    {
                        end: float(spec[end])
                        for end in ("low", "high", "step")
                        if isinstance(spec.get(end), str)
                    }
                )
                sound = set(spec) <= {"low", "high", "step", "log"} and spec["low"] <= spec["high"]
                sound &= not spec.get("log") or (spec["low"] > 0 and "step" not in spec)
            except (AttributeError, KeyError, TypeError, ValueError):
                sound = False
            if not sound:
                raise UserError(
                    f"{name}: {key} must be a list of choices, or a range with `low` and `high` "
                    "and either a `step` or, above zero, `log: true`."
                )

    def draw(self, trial: Trial) -> dict[str, Any]:
        """A value for each setting. A range for a list, such as `model.units`, is drawn for each item."""
        drawn = {}
        for key, spec in self.settings.items():
            if isinstance(spec, list):
                names = [str(choice) for choice in spec]  # Optuna stores only plain choices
                drawn[key] = spec[names.index(trial.suggest_categorical(key, names))]
                continue
            whole = all(isinstance(spec.get(end, 0), int) for end in ("low", "high", "step"))
            suggest: Any = (
                trial.suggest_int
                if whole and not isinstance(self.base.get(key), float)
                else trial.suggest_float
            )
            if isinstance(items := self.base.get(key), list):
                drawn[key] = [suggest(f"{key}.{index}", **spec) for index in range(len(items))]
            else:
                drawn[key] = suggest(key, **spec)
        return drawn
