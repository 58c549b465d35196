"""`slrzoo record`"""

from argparse import ArgumentParser
from pathlib import Path

from slrzoo.cli import options
from slrzoo.errors import require_range


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("root", type=Path, metavar="DIR", help="the dataset, new or not")
    parser.add_argument("--label", required=True, help="the sign")
    parser.add_argument("--signer", required=True, help="who signs it")
    parser.add_argument("--clips", type=int, default=5, metavar="N", help="how many to keep (default: 5)")
    parser.add_argument("--seconds", type=float, default=3, metavar="S", help="of each clip (default: 3)")
    parser.add_argument("--countdown", type=float, default=3, metavar="S", help="before each (default: 3)")
    options.add_camera(parser, "a video")
    args = parser.parse_args(argv)
    require_range("--clips", args.clips, 1)
    require_range("--seconds", args.seconds, 0.2, 20)
    require_range("--countdown", args.countdown, 0, 60)

    from slrzoo.apps.collection import Collection
    from slrzoo.apps.record import Recorder
    from slrzoo.apps.window import window

    collection = Collection(args.root, args.label, args.signer)
    with window("slrzoo record", not args.no_window) as shown:
        for path in Recorder(collection, args.source, shown).record(args.clips, args.seconds, args.countdown):
            print(path, flush=True)
