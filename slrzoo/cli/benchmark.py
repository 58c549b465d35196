"""`slrzoo benchmark`"""

from argparse import ArgumentParser, Namespace

import slrzoo
from slrzoo.cli import options
from slrzoo.errors import UserError


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _numbers(text: str) -> list[int]:
    return list(map(int, _listed(text)))


def _shots(args: Namespace, settings: list[str]) -> int:
    if args.grid or len(args.protocol or []) > 1:
        raise UserError("--shots takes one --protocol, and no --grid.")
    inits = [setting for setting in settings if setting.startswith("--init=")]
    others = [s for s in settings if s not in inits] + [f"--data.protocol={p}" for p in args.protocol or []]
    given = options.many_runs(args)
    if inits:
        given["init"] = inits[-1].removeprefix("--init=")
    draws = 3 if args.seeds is None else args.seeds
    result = slrzoo.benchmark_shots(args.shots, models=args.models, draws=draws, settings=others, **given)
    table = result.table.to_string(index=False, float_format="{:.3f}".format, na_rep="-")
    print(*result.lines, table, f"Report: {result.folder / 'report.html'}", sep="\n")
    return 0


def run(parser: ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("--models", type=_listed, default=[], metavar="A,B", help="presets or YAML files")
    parser.add_argument("--grid", metavar="NAME", help="ablations: a preset or a YAML file")
    parser.add_argument(
        "--protocol", type=_listed, metavar="P[,Q]", help="loso,kfold shows the seen-signer gap"
    )
    parser.add_argument(
        "--seeds", type=int, metavar="N", help="seeds 0 to N - 1 (default: 1, or 3 with --shots)"
    )
    parser.add_argument(
        "--shots",
        type=_numbers,
        metavar="1,2,5",
        help="so many clips a sign: from scratch, and --init (default: wlasl2000) fine-tuned and taught",
    )
    options.add_many_runs(parser)
    args, settings = options.parse_with_settings(parser, argv)

    if args.shots:
        return _shots(args, settings)

    result = slrzoo.benchmark(
        args.models,
        protocols=args.protocol or [None],
        seeds=1 if args.seeds is None else args.seeds,
        grid=args.grid,
        settings=settings,
        **options.many_runs(args),
    )

    from slrzoo.evaluation.leaderboard import signer_gaps

    for board in result.boards:
        print(board.text(), end="\n\n")
    if len(gaps := signer_gaps(result.boards)):
        print(gaps.to_string(index=False, float_format="{:.3f}".format), end="\n\n")
    for model, runs in result.failures.groupby("model", sort=False):
        print(f"{len(runs)} runs of {model} failed, and their seeds are left out: {runs['error'].iloc[0]}")
    print(f"Report: {result.folder / 'report.html'}")
    return 1 if len(result.failures) else 0
