"""`slrzoo predict`"""

import json
import logging
from argparse import ArgumentParser
from pathlib import Path

from slrzoo.cli import options
from slrzoo.errors import ClipError
from slrzoo.loading import load

log = logging.getLogger(__name__)


def run(parser: ArgumentParser, argv: list[str]) -> int:
    options.add_model(parser)
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="+", type=Path, help="a video or landmark file, or a folder of them"
    )
    parser.add_argument(
        "--top", type=int, metavar="K", help="how many labels to give (default: 1; 5 with --json)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a clip")
    parser.add_argument("--aspect", help="frame width / height, as 16:9, for landmarks with no frame size")
    parser.add_argument(
        "--every-frame",
        action="store_true",
        help="track each video in full, with no quick look first",
    )
    options.add_engine(parser)
    args = parser.parse_intermixed_args(argv)

    from slrzoo.io.discovery import clips_at
    from slrzoo.runtime.answers import UNCALIBRATED, answer_fields

    paths = [path for given in args.inputs for path in clips_at(given)]
    top = args.top if args.top is not None else 5 if args.json else 1
    status = 0
    model = load(args.model)
    model.engine, model.every_frame = args.engine or model.engine, args.every_frame
    answers = model.predict_all(paths, top, args.aspect)
    if not model.threshold:
        log.warning("Note: %s, so no answer is sure.", UNCALIBRATED)
    for path, answer in zip(paths, answers, strict=True):
        if isinstance(answer, ClipError):
            log.error("slrzoo: error: %s.", answer)
            status = 2
        elif not args.json:
            cells = [f"{label}\t{chance:.3f}" for label, chance in answer.top]
            print(path, *cells, *["unsure" if cells else "no sign"] * (not answer.sure), sep="\t", flush=True)
            if answer.reason not in ("", UNCALIBRATED):
                log.warning("%s: %s.", path, answer.reason)
        if args.json:
            print(json.dumps({"input": str(path), **answer_fields(answer)}, ensure_ascii=False), flush=True)
    return status
