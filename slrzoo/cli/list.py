"""`slrzoo list`"""

from argparse import ArgumentParser

from slrzoo.loading import pretrained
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
    kinds = {kind: presets(folder) for kind, folder in _FOLDERS.items()} | {"pretrained": pretrained()}
    parser.add_argument("kind", nargs="?", choices=kinds, help="default: all")
    chosen = parser.parse_args(argv).kind
    for kind in [chosen] if chosen else kinds:
        print(f"{kind}:")
        for name, path in kinds[kind].items():
            print(f"  {name:<24}{summary(path)}{' The default.' * (name == DEFAULT_MODEL)}")
