"""`slrzoo fit`"""

from argparse import ArgumentParser
from pathlib import Path

import slrzoo
from slrzoo.cli import options

SETTINGS = (
    "Any other setting is given as --data.NAME, --model.NAME, --trainer.NAME or --seed, as in Lightning's "
    "command line. --print_config shows them all; --data.help and --model.help CLASS explain them."
)


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.epilog = SETTINGS
    parser.add_argument("--config", action="append", default=[], help="a preset or a YAML file; may repeat")
    parser.add_argument("--init", metavar="MODEL", help="fine-tune a run, a checkpoint or a pretrained name")
    parser.add_argument(
        "--data.root",
        action="append",
        default=[],
        metavar="DIR",
        help="the dataset; repeat it to concatenate",
    )
    parser.add_argument(
        "--out", type=Path, metavar="RUN", help="the run folder (default: a new one under runs/)"
    )
    parser.add_argument("--resume", nargs="?", const="", metavar="RUN", help="go on with RUN, or with --out")
    options.add_tracking(parser)
    options.add_executor(parser)
    args, settings = parser.parse_known_args(argv)
    settings = [f"--config={name}" for name in args.config] + settings
    settings += [f"--init={args.init}"] * bool(args.init)
    settings += [f"--data.root={root}" for root in getattr(args, "data.root")]
    finished = slrzoo.fit(
        out=args.resume or args.out,
        settings=settings,
        resume=args.resume is not None,
        wandb=options.tracking(args),
        executor=options.executor(args),
    )
    if finished.metrics:  # under DDP, the first process alone has them
        from slrzoo.evaluation.summary import result_lines

        print(*result_lines(finished.metrics), f"Run folder: {finished.folder}", sep="\n")
