"""`slrzoo inspect`"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from slrzoo.cli import options
from slrzoo.cli.naming import OptionNames
from slrzoo.errors import UserError, blaming
from slrzoo.io.files import replacing, require_new, require_suffix


def _dataset(parser: ArgumentParser, args: Namespace, settings: list[str]) -> None:
    from slrzoo.evaluation.dataset_report import Findings

    require_suffix("--out", out := args.out or Path(f"{args.input.resolve().stem}-inspect.html"), ".html")
    with replacing("--out", out):
        findings = Findings.of(options.corpus(args.input, settings).open(), args.run)
        findings.write_page(out)
    if args.json:
        print(json.dumps({**findings.to_dict(), "page": str(out)}, ensure_ascii=False))
    else:
        lines = [
            *map(OptionNames(parser).rewrite, findings.facts()),
            *(findings.problems() or ["No problems found."]),
        ]
        print(*lines, f"Page: {out}", sep="\n")


def _clip(path: Path, settings: list[str], out: Path | None, stream: str) -> None:
    from slrzoo.evaluation.drawing import on_blank, over_video
    from slrzoo.extract.landmarks import LandmarkReader
    from slrzoo.io.aspect import AUTO
    from slrzoo.io.clip import Source
    from slrzoo.io.discovery import is_video
    from slrzoo.io.video import read_frames, write_video

    require_new("--out", out := out or Path(f"{path.resolve().stem}-{stream}.mp4"), ".mp4")
    # A video's landmarks are drawn over its frames, so they are not turned.
    reader = LandmarkReader(aspect=None if is_video(path) else AUTO)
    if stream != "landmarks" and not is_video(path):
        raise UserError(f"The stream {stream} needs a video, and {path} is a landmark file.")
    if options.describe_data(settings):
        corpus = options.corpus(path, settings)
        reader = LandmarkReader(corpus.given_layout, corpus.aspect or reader.aspect)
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


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.epilog = options.DATA_SETTINGS
    parser.add_argument("input", type=Path, metavar="DIR|CLIP", help="a dataset, or one clip to draw")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a dataset's .html page, or a clip's .mp4")
    parser.add_argument(
        "--stream", choices=["landmarks", "hand_shape"], default="landmarks", help="what to draw"
    )
    parser.add_argument("--json", action="store_true", help="print a dataset's findings as one JSON object")
    parser.add_argument(
        "--run",
        type=Path,
        metavar="DIR",
        help="judge the labels by this run's or benchmark's held-out predictions",
    )
    args, settings = options.parse_with_settings(parser, argv)

    from slrzoo.io.clip_table import is_dataset

    if not is_dataset(args.input):
        if args.json or args.run:
            raise UserError(f"--json and --run are for a dataset, and {args.input} is one clip.")
        _clip(args.input, settings, args.out, args.stream)
    elif args.stream != "landmarks":
        raise UserError(f"--stream draws one video, and {args.input} is a dataset.")
    else:
        _dataset(parser, args, settings)
