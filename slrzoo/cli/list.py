"""`slrzoo list`"""

from argparse import ArgumentParser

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
    parser.add_argument("kind", nargs="?", choices=_FOLDERS, help="default: all")
    chosen = parser.parse_args(argv).kind
    for kind in [chosen] if chosen else _FOLDERS:
        print(f"{kind}:")
        for name, path in presets(_FOLDERS[kind]).items():
            print(f"  {name:<24}{summary(path)}{' The default.' * (name == DEFAULT_MODEL)}")
