"""`slrzoo list`"""

from argparse import ArgumentParser

from slrzoo.loading import PRETRAINED
from slrzoo.presets import DEFAULT_MODEL, presets, summary

_FOLDERS = {
    "models": "model",
    "embeddings": "embed",
    "heads": "heads",
    "datasets": "data",
    "grids": "grid",
    "spaces": "search",
}


def run(parser: ArgumentParser, argv: list[str]) -> None:
    kinds = {
        kind: {n: summary(path) for n, path in presets(folder).items()} for kind, folder in _FOLDERS.items()
    }
    kinds["pretrained"] = {name: f"{entry.summary} {entry.licence}" for name, entry in PRETRAINED.items()}
    parser.add_argument("kind", nargs="?", choices=kinds, help="default: all")
    chosen = parser.parse_args(argv).kind
    for kind in [chosen] if chosen else kinds:
        print(f"{kind}:")
        for name, line in kinds[kind].items():
            print(f"  {name:<24}{line}{' The default.' * (name == DEFAULT_MODEL)}")
