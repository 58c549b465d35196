"""`slrzoo fit`"""

import os
from argparse import ArgumentParser
from pathlib import Path

from slrzoo.cli import options
from slrzoo.errors import UserError

SETTINGS = (
    "Any other setting is given as --data.NAME, --model.NAME, --trainer.NAME or --seed, as in Lightning's "
    "command line. --print_config shows them all; --data.help and --model.help CLASS explain them."
)
# DDP starts the command again in each process, and all must agree on the folder.
_CHOSEN_FOLDER = "SLRZOO_DDP_FOLDER"


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.epilog = SETTINGS
    parser.add_argument("--config", action="append", default=[], help="a preset or a YAML file; may repeat")
    parser.add_argument("--init", metavar="MODEL", help="fine-tune a run, a checkpoint or a pretrained name")
    parser.add_argument("--data.root", metavar="DIR", help="the dataset")
    parser.add_argument(
        "--out", type=Path, metavar="RUN", help="the run folder (default: a new one under runs/)"
    )
    parser.add_argument("--resume", nargs="?", const="", metavar="RUN", help="go on with RUN, or with --out")
    options.add_tracking(parser)
    options.add_executor(parser)
    args, settings = parser.parse_known_args(argv)
    settings = [f"--config={name}" for name in args.config] + settings
    settings += [f"--init={args.init}"] * bool(args.init)
    if root := getattr(args, "data.root"):
        settings.append(f"--data.root={root}")

    from slrzoo.evaluation.summary import result_lines
    from slrzoo.training.config import check_stored_config, parse_config, skipping_an_unread_face
    from slrzoo.training.output_lock import new_folder
    from slrzoo.training.run import fit

    folder, resume = Path(args.resume) if args.resume else args.out, args.resume is not None
    if resume and folder is None:
        raise UserError("Say which run to resume: slrzoo fit --resume RUN.")
    if resume and not args.config and (folder / "config.yaml").exists():
        check_stored_config(folder / "config.yaml")
        settings.insert(0, f"--config={folder / 'config.yaml'}")
    elif resume and not settings:
        raise UserError(f"{folder} holds no config.yaml, so there is no run to resume.")
    config = skipping_an_unread_face(parse_config(settings))
    if folder is None:
        inherited = os.environ.get(_CHOSEN_FOLDER) if os.environ.get("LOCAL_RANK", "0") != "0" else None
        folder = Path(inherited or new_folder(config["name"]))
        os.environ[_CHOSEN_FOLDER] = str(folder)
    if result := fit(config, folder, resume, options.tracking(args), executor=options.executor(args)):
        print(*result_lines(result), f"Run folder: {folder}", sep="\n")
