"""`slrzoo inspect`"""

from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from slrzoo.cli import options
from slrzoo.errors import UserError, blaming
from slrzoo.io.files import replacing, require_new, require_suffix


def _dataset(root: Path, settings: list[str], out: Path | None) -> None:
    from slrzoo.datasets.inspection import Inspection
    from slrzoo.evaluation.dataset_report import write_dataset_report

    require_suffix("--out", out := out or Path(f"{root.resolve().stem}-inspect.html"), ".html")
    with replacing("--out", out):
        dataset = options.corpus(root, settings).open()
        write_dataset_report(out, inspection := Inspection.of(dataset), dataset.store)
    print(*inspection.facts(), *(inspection.problems() or ["No problems found."]), f"Page: {out}", sep="\n")


def _clip(path: Path, settings: list[str], out: Path | None, stream: str) -> None:
    from slrzoo.evaluation.drawing import on_blank, over_video
    from slrzoo.extract.landmarks import LandmarkReader
    from slrzoo.io.clip import Source
    from slrzoo.io.discovery import is_video
    from slrzoo.io.video import read_frames, write_video

    require_new("--out", out := out or Path(f"{path.resolve().stem}-{stream}.mp4"), ".mp4")
    reader = LandmarkReader()
    if stream != "landmarks" and not is_video(path):
        raise UserError(f"The stream {stream} needs a video, and {path} is a landmark file.")
    if options.describe_data(settings):
        corpus = options.corpus(path, settings)
        reader = LandmarkReader(corpus.given_layout, corpus.aspect)
    clip = reader.read(Source(path))
    if recipe := options.stream_recipe(stream, settings).get(stream):
        from slrzoo.evaluation.hand_drawing import over_hands
        from slrzoo.extract.hand_shape import analyse

        pictures = enumerate(over_hands(analyse(Source(path), clip, recipe)))
        frames: Iterator[Any] = ((number * clip.frame_seconds, picture) for number, picture in pictures)
    else:
        frames = over_video(clip, read_frames(Source(path), 1280)) if is_video(path) else on_blank(clip, 512)
    with blaming(path):
        write_video(out, frames)
    layout = clip.own_layout()
    print(f"{len(clip.landmarks)} frames in layout {layout}.")
    for part, names in layout.parts.items():
        print(f"{part}: found in {clip.present[:, layout.indices(names)].any(1).mean():.0%} of frames")
    print(f"Video: {out}")


def _is_clip(path: Path) -> bool:
    from slrzoo.io.csv_files import COLUMN
    from slrzoo.io.discovery import folder_kind
    from slrzoo.io.tables import read_table

    if path.is_dir():
        return folder_kind(path) is not None
    if path.suffix.lower() in (".csv", ".xlsx") and path.exists():
        header = read_table(path, ["path", "label"], header_optional=True).header
        return any(name.isdecimal() or COLUMN.fullmatch(name) for name in header)
    return bool(path.suffix)


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.epilog = options.DATA_SETTINGS
    parser.add_argument("input", type=Path, metavar="DIR|CLIP", help="a dataset, or one clip to draw")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a dataset's .html page, or a clip's .mp4")
    parser.add_argument(
        "--stream", choices=["landmarks", "hand_shape"], default="landmarks", help="what to draw"
    )
    args, settings = options.parse_with_settings(parser, argv)
    if _is_clip(args.input):
        _clip(args.input, settings, args.out, args.stream)
    elif args.stream != "landmarks":
        raise UserError(f"--stream draws one video, and {args.input} is a dataset.")
    else:
        _dataset(args.input, settings, args.out)
