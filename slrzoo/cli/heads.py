"""`slrzoo heads`"""

import json
from argparse import ArgumentParser
from pathlib import Path

from slrzoo.cli import options
from slrzoo.workers import preload


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help="what `slrzoo embed` wrote")
    parser.add_argument("--protocol", metavar="P", help="the same as --data.protocol")
    parser.add_argument("--seed", type=int, default=0, help="seeds the trees and the inner folds")
    options.add_many_runs(parser)
    parser.epilog = (
        "--config takes a preset of `slrzoo list heads` (default: vote), and --model.NAME adjusts it. "
        "--data.blocks chooses among the files' blocks."
    )
    args, settings = options.parse_with_settings(parser, argv)

    preload("slrzoo.training.cross_validate")
    from slrzoo.evaluation.summary import result_lines
    from slrzoo.training.config import parse_config
    from slrzoo.training.cross_validate import heads
    from slrzoo.training.output_lock import new_folder
    from slrzoo.training.runner import Runner

    files = json.dumps([str(path.absolute()) for path in args.files])
    settings = [
        "--data=slrzoo.classical.EmbeddedClips",
        f"--data.files={files}",
        f"--seed={args.seed}",
        *settings,
    ]
    config = parse_config(
        settings + [f"--data.protocol={args.protocol}"] * bool(args.protocol), default="vote"
    )
    folder = args.out or new_folder(config["name"])
    executor = options.executor(args)
    result, board = heads(config, folder, Runner(executor, executor, args.threads, options.tracking(args)))
    if board and len(board.entries) > 1:
        scores = board.table.set_index("model").rename_axis(None)[["top1", "f1", "auc", "log_loss"]]
        print(scores.to_string(float_format="{:.3f}".format), end="\n\n")
    print(*result_lines(result), f"Run folder: {folder}", sep="\n")
