import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def bounds(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    return {found.name: found.specifier for found in map(Requirement, project["dependencies"])}


def test_the_runtime_has_the_full_packages_bounds():
    assert bounds(ROOT / "runtime").items() <= bounds(ROOT).items()
