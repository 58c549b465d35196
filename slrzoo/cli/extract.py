"""`slrzoo extract`"""

import logging
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING

from slrzoo.cli import options
from slrzoo.errors import UserError
from slrzoo.extract.streams import VERSIONS

if TYPE_CHECKING:
    from slrzoo.datasets import Corpus

log = logging.getLogger(__name__)


def _as_dataset(inputs: list[Path], settings: list[str]) -> "Corpus | None":
    """The dataset that the input is, or None for loose clips."""
    from slrzoo.io.clip_table import is_dataset
    from slrzoo.io.dataset_files import dataset_files
    from slrzoo.io.discovery import clips_at

    root = inputs[0]
    settings = settings if options.describe_data(settings) else []
    if settings and len(inputs) > 1:
        raise UserError("--config and --data settings describe one dataset. Give one input.")
    if len(inputs) == 1 and root.exists() and dataset_files(root) and is_dataset(root):
        return options.corpus(root, settings)
    if len(inputs) > 1 or not (settings or root.is_dir() or root.stem.lower() == "manifest"):
        return None
    listed = settings or root.is_file() or any(path.stem.lower() == "manifest" for path in root.iterdir())
    if not listed and any(root in (clip, clip.parent) for clip in clips_at(root)):
        return None
    data = options.corpus(root, settings)
    try:
        _ = data.listed
    except UserError as error:
        if listed:
            raise
        log.warning("No manifest will be written. %s", error)
        return None
    return data


def run(parser: ArgumentParser, argv: list[str]) -> int:
    parser.epilog = options.DATA_SETTINGS
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="+", type=Path, help="clips, folders of clips, or a dataset"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="gets one file a clip")
    parser.add_argument(
        "--stream", choices=["landmarks", *VERSIONS], default="landmarks", help="written beside the landmarks"
    )
    options.add_engine(parser)
    parser.add_argument("--no-face", action="store_true", help="skip the face, with the batched engine")
    parser.add_argument("--format", choices=["npz", "csv"], default="npz")
    options.add_executor(parser)
    args, settings = options.parse_with_settings(parser, argv)

    from dataclasses import replace

    from slrzoo.extract.landmarks import LandmarkReader
    from slrzoo.extract.manifest import MANIFEST, write_manifest
    from slrzoo.extract.output import output_names, reserve, write_clips
    from slrzoo.extract.recipes import with_engine
    from slrzoo.io.clip import Source
    from slrzoo.io.discovery import clips_at

    if data := _as_dataset(args.inputs, settings):
        reader, sources, paths = data.open().reader, data.sources, data.listed["path"].tolist()
    else:
        clips = [(given, clip) for given in args.inputs for clip in clips_at(given)]
        reader, sources = LandmarkReader(), [Source(clip) for _, clip in clips]
        paths = [
            clip.absolute().name if clip == given else clip.relative_to(given).as_posix()
            for given, clip in clips
        ]
    recipe = with_engine(reader.recipe, args.engine) if args.engine else reader.recipe
    recipe = {**recipe, "face": False} if args.no_face else recipe
    if args.stream != "landmarks" and args.format != "npz":
        raise UserError(f"The stream {args.stream} needs --format npz.")
    stream = options.stream_recipe(args.stream, settings)
    names = output_names(paths, args.format)
    reserve(args.out, args.inputs, names + [MANIFEST] * bool(data))
    failures = []
    for failure in write_clips(
        replace(reader, recipe=recipe, executor=options.executor(args)), sources, args.out, names, stream
    ):
        failures.append(failure)
        if failure:
            log.warning("Left out %s.", failure)
    if not (written := failures.count(None)):
        raise UserError("No clip could be extracted.")
    if data:
        # Clips that failed stay listed, so that a later score still counts them as left out.
        table = data.listed.assign(path=names).drop(columns=["start", "end"])
        table = table.loc[:, (table != "").any()]
        write_manifest(args.out, list(table.columns), table.astype(str).to_numpy().tolist())
    print(f"Wrote {written} of {len(sources)} clips{' and manifest.csv' * bool(data)} to {args.out}.")
    return 0
