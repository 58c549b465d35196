"""Import the modules that hold a user's own classes, here and in every worker process."""

import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from slrzoo.errors import UserError

# Local workers, Ray's and DDP's all inherit the environment.
_NAMED = "SLRZOO_IMPORTS"


def _import_file(path: Path) -> None:
    """The module takes the file's stem as its name, which is what configs and checkpoints then hold."""
    if known := sys.modules.get(path.stem):
        if Path(getattr(known, "__file__", None) or "").resolve() != path:
            raise UserError(f"A module called {path.stem} is loaded already. Rename {path}.")
        return
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not (path.is_file() and spec and spec.loader):
        raise UserError(f"The file {path} does not exist, so it cannot be imported.")
    sys.path.append(str(path.parent))  # as a script does, it finds the modules beside it
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[path.stem]
        raise


def _import(name: str, folder: str) -> None:
    if name.endswith(".py"):
        _import_file(Path(folder, name).resolve())
        return
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise UserError(f"There is no module {name} to import. Give a module's name or a .py file.") from None


def _named() -> list[list[str]]:
    return json.loads(os.environ.get(_NAMED, "[]"))


def import_user_code(names: Iterable[str | Path]) -> None:
    """Import these `.py` files or modules, so that configs and checkpoints may name their classes."""
    for name in names:
        _import(*(entry := [os.path.expanduser(name), str(Path.cwd())]))  # noqa: PTH111 (may be no path)
        if entry not in _named():
            os.environ[_NAMED] = json.dumps([*_named(), entry])


def import_inherited_code() -> None:
    """In a worker: import what the command that started it did."""
    for entry in _named():
        _import(*entry)
