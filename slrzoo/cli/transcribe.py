"""`slrzoo transcribe`"""

import json
import logging
from argparse import ArgumentParser
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from slrzoo.cli import options
from slrzoo.errors import ClipError, UserError
from slrzoo.io.files import replacing, suffix
from slrzoo.loading import load

if TYPE_CHECKING:
    from slrzoo.runtime.decoder import Sign

log = logging.getLogger(__name__)


def print_sign(sign: "Sign", as_json: bool, recording: Path | None = None) -> None:
    named = {"input": str(recording)} if recording else {}
    if as_json:
        print(json.dumps(named | sign.to_json(), ensure_ascii=False), flush=True)
    else:
        cells = f"{sign.start:.2f}", f"{sign.end:.2f}", sign.label, f"{sign.confidence:.3f}"
        print(*named.values(), *cells, sep="\t", flush=True)


def _write(path: Path, recordings: list[Path], found: list[tuple[Path, "Sign"]]) -> None:
    from slrzoo.apps.subtitles import write_subtitles
    from slrzoo.io.elan import Annotation, write_elan
    from slrzoo.io.tables import write_table

    in_time = sorted((sign for _, sign in found), key=lambda sign: sign.start)
    if suffix(path) == ".csv":
        rows = ([str(recording.absolute()), *sign.to_json().values()] for recording, sign in found)
        write_table(path, ["path", "label", "start", "end", "confidence"], rows)
    elif suffix(path) == ".eaf":
        write_elan(path, recordings[0], (Annotation(*sign[:3]) for sign in in_time))
    else:
        write_subtitles(path, in_time)


def run(parser: ArgumentParser, argv: list[str]) -> int:
    options.add_model(parser)
    parser.add_argument(
        "recordings", metavar="RECORDING", nargs="+", type=Path, help="a video or landmark file"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a sign")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="also write an .eaf, .srt, .vtt or .csv file"
    )
    parser.add_argument(
        "--threshold", type=float, help="the least confidence (default: a third of the model's own)"
    )
    search = parser.add_mutually_exclusive_group()
    search.add_argument("--label", help="rank the places of this sign instead")
    search.add_argument("--like", type=Path, metavar="CLIP", help="rank the places that are like this clip")
    parser.add_argument("--top", type=int, default=10, metavar="K", help="how many places (default: 10)")
    parser.add_argument("--aspect", help="frame width / height, as 16:9, for landmarks with no frame size")
    args = parser.parse_intermixed_args(argv)
    searching, several = args.label is not None or args.like is not None, len(args.recordings) > 1
    if args.out and suffix(args.out) not in (".eaf", ".srt", ".vtt", ".csv"):
        raise UserError(f"--out must end in .eaf, .srt, .vtt or .csv, and {args.out} does not.")
    if args.out and several and suffix(args.out) != ".csv":
        raise UserError(f"{args.out} can hold one recording only. Give one at a time, or a .csv as --out.")

    from slrzoo.runtime.transcription import signs_in

    model, found, failed = load(args.model), [], 0
    with replacing("--out", args.out) if args.out else nullcontext():
        for path in args.recordings:
            try:
                if searching:
                    places = model.search(path, args.label, args.like, args.top, args.aspect)
                    found += [(path, sign) for sign in places if sign.confidence >= (args.threshold or -1)]
                    continue
                for sign in signs_in(model, path, args.threshold, args.aspect):
                    print_sign(sign, args.json, path if several else None)
                    found.append((path, sign))
            except ClipError as error:
                if not several or error.source == str(args.like):
                    raise
                log.error("slrzoo: error: %s.", error)
                failed += 1
        if searching:
            found = sorted(found, key=lambda place: -place[1].confidence)[: args.top]
            for path, sign in found:
                print_sign(sign, args.json, path if several else None)
        if not found and not failed:
            log.info("No sign was found.")
        if args.out and failed < len(args.recordings):
            _write(args.out, args.recordings, found)
    return 2 if failed else 0
