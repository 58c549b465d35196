"""`slrzoo tune`"""

import shlex
from argparse import ArgumentParser

import slrzoo
from slrzoo.cli import options
from slrzoo.presets import as_options


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("--trials", type=int, default=50, metavar="N", help="default: 50")
    parser.add_argument("--space", default="default", metavar="NAME", help="a preset or a YAML file")
    parser.add_argument(
        "--search", choices=["tpe", "random"], default="tpe", help="tpe also prunes poor trials"
    )
    parser.add_argument("--protocol", metavar="P", help="the same as --data.protocol")
    parser.add_argument("--seed", type=int, help="seeds the search and each trial")
    options.add_many_runs(parser)
    args, settings = options.parse_with_settings(parser, argv)
    settings += [f"--data.protocol={args.protocol}"] * bool(args.protocol)
    settings += [f"--seed={args.seed}"] * (args.seed is not None)

    best = slrzoo.tune(
        trials=args.trials, space=args.space, search=args.search, settings=settings, **options.many_runs(args)
    )
    print(
        f"Trial {best.trial} is best, with validation top-1 {best.top1:.3f} under protocol {best.protocol}:"
    )
    print(f"  {shlex.join(as_options(best.changes))}")
    print("That score chose the settings, so it is optimistic. For a test score:")
    print(f"  slrzoo fit --config {shlex.quote(str(best.config))}")
