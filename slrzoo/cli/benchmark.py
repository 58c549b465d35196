"""`slrzoo benchmark`"""

from argparse import ArgumentParser

import slrzoo
from slrzoo.cli import options


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def run(parser: ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("--models", type=_listed, default=[], metavar="A,B", help="presets or YAML files")
    parser.add_argument("--grid", metavar="NAME", help="ablations: a preset or a YAML file")
    parser.add_argument(
        "--protocol", type=_listed, metavar="P[,Q]", help="loso,kfold shows the seen-signer gap"
    )
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="seeds 0 to N - 1 (default: 1)")
    options.add_many_runs(parser)
    args, settings = options.parse_with_settings(parser, argv)

    from slrzoo.evaluation.leaderboard import signer_gaps

    result = slrzoo.benchmark(
        args.models,
        protocols=args.protocol or [None],
        seeds=args.seeds,
        grid=args.grid,
        settings=settings,
        **options.many_runs(args),
    )
    for board in result.boards:
        print(board.text(), end="\n\n")
    if len(gaps := signer_gaps(result.boards)):
        print(gaps.to_string(index=False, float_format="{:.3f}".format), end="\n\n")
    for model, runs in result.failures.groupby("model", sort=False):
        print(f"{len(runs)} runs of {model} failed, and their seeds are left out: {runs['error'].iloc[0]}")
    print(f"Report: {result.folder / 'report.html'}")
    return 1 if len(result.failures) else 0
