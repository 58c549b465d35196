"""`slrzoo test`"""

import json
from argparse import ArgumentParser

from slrzoo.cli import options
from slrzoo.errors import UserError
from slrzoo.loading import model_file


def run(parser: ArgumentParser, argv: list[str], split: str = "test") -> None:
    parser.epilog = (
        "To score other data, give --data.root DIR, with any --config preset and --data.NAME of `fit`."
    )
    parser.add_argument("model", metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument("--json", action="store_true", help="print every score as JSON")
    args, settings = parser.parse_known_args(argv)
    path = model_file(args.model)
    if path.suffix.lower() == ".onnx":
        raise UserError(f"{path} does not record its training clips. Score its run folder or checkpoint.")

    from slrzoo.evaluation.summary import score_lines
    from slrzoo.training.scoring import score_checkpoint

    result, _ = score_checkpoint(path, split, options.other_data(settings))
    print(json.dumps(result, ensure_ascii=False) if args.json else "\n".join(score_lines(result, split)))
