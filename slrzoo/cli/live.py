"""`slrzoo live`"""

import logging
from argparse import ArgumentParser
from pathlib import Path

from slrzoo.cli import options
from slrzoo.cli.transcribe import print_sign
from slrzoo.io.files import require_new
from slrzoo.loading import load

log = logging.getLogger(__name__)


def run(parser: ArgumentParser, argv: list[str]) -> None:
    options.add_model(parser)
    options.add_camera(parser, "a video or landmark file")
    parser.add_argument("--json", action="store_true", help="print one JSON object a sign")
    parser.add_argument(
        "--save", type=Path, metavar="FILE.mp4", help="write the skeleton and labels on the video"
    )
    parser.add_argument("--subtitles", type=Path, metavar="FILE.srt", help="write the signs as subtitles")
    parser.add_argument(
        "--threshold", type=float, help="the least confidence (default: a third of the model's own)"
    )
    parser.add_argument("--realtime", action="store_true", help="play a video at its pace, as if a camera")
    args = parser.parse_args(argv)
    for option, path, ending in (("--save", args.save, ".mp4"), ("--subtitles", args.subtitles, ".srt")):
        if path:
            require_new(option, path, ending)

    from slrzoo.apps.camera import is_camera
    from slrzoo.apps.subtitles import write_subtitles
    from slrzoo.apps.watch import watch
    from slrzoo.apps.window import window
    from slrzoo.runtime.answers import UNCALIBRATED
    from slrzoo.runtime.live import Live, Sign

    live, signs = Live(load(args.model), args.threshold), []
    if not live.model.threshold and args.threshold is None:
        log.warning("Note: %s, so its confidences are only a guide.", UNCALIBRATED)
    if is_camera(args.source):
        log.info("Opening camera %s. Ctrl-C stops.", args.source)

    def report(sign: Sign) -> None:
        print_sign(sign, args.json)
        if args.subtitles:
            signs.append(sign)
            write_subtitles(args.subtitles, signs)

    with window("slrzoo live", not args.no_window) as shown:
        watch(live, args.source, report, shown, args.save, args.realtime)
    if args.subtitles and not signs:
        write_subtitles(args.subtitles, signs)
