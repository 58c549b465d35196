"""`slrzoo test`"""

import json
from argparse import ArgumentParser

import slrzoo


def run(parser: ArgumentParser, argv: list[str], split: str = "test") -> None:
    parser.epilog = (
        "To score other data, give --data.root DIR, with any --config preset and --data.NAME of `fit`."
    )
    parser.add_argument(
        "model", metavar="MODEL", help="a run folder, a .ckpt or .onnx file, or a pretrained name"
    )
    parser.add_argument("--json", action="store_true", help="print every score as JSON")
    args, settings = parser.parse_known_args(argv)
    result = slrzoo.evaluate(args.model, split=split, settings=settings)

    from slrzoo.evaluation.summary import score_lines

    print(json.dumps(result, ensure_ascii=False) if args.json else "\n".join(score_lines(result, split)))
