"""`slrzoo export`"""

from argparse import ArgumentParser
from pathlib import Path

import slrzoo
from slrzoo.cli import options
from slrzoo.errors import UserError
from slrzoo.loading import is_shipped, model_file


def _int8(source: Path, out: Path, settings: list[str]) -> None:
    from slrzoo.training.config import parse_config
    from slrzoo.training.exporting import checkpoint_file, export_int8

    report, clips, protocol = export_int8(
        checkpoint_file(source), out, parse_config(settings)["data"] if settings else None
    )
    before, after = report.before, report.after
    print(
        f"Wrote {out}, with {report.quantised} weight tensors in 8 bits and {report.kept} kept in float.",
        f"Size: {after.megabytes:.2f} MB, from {before.megabytes:.2f} "
        f"({before.megabytes / after.megabytes:.1f}x smaller).",
        f"Latency on one core: {after.milliseconds:.2f} ms, from {before.milliseconds:.2f}.",
        f"Top-1 on {clips} validation clips (protocol {protocol}): {after.top1:.3f}, from {before.top1:.3f} "
        f"({100 * (after.top1 - before.top1):+.1f} points).",
        sep="\n",
    )


def _exact(source: Path, out: Path) -> None:
    from slrzoo.models import SignModel
    from slrzoo.training.exporting import checkpoint_file

    difference = slrzoo.export_onnx(model := SignModel.load_from_checkpoint(checkpoint_file(source)), out)
    match = (
        "gives the checkpoint's labels, and its probabilities"
        if model.piecewise
        else "matches the checkpoint"
    )
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). It {match} within {difference:.0e}.")


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.epilog = "To check --int8 on other clips than the run's, give --data.root DIR."
    parser.add_argument("model", metavar="MODEL", help="a run folder, a checkpoint or a pretrained name")
    parser.add_argument(
        "--out", type=Path, metavar="FILE.onnx", help="default: model.onnx beside the checkpoint"
    )
    parser.add_argument(
        "--int8", action="store_true", help="store weights in 8 bits, where that does no harm"
    )
    parser.add_argument("--card", action="store_true", help="also write a model card, as FILE.md")
    args, settings = options.parse_with_settings(parser, argv)
    if settings and not args.int8:
        raise UserError(f"{settings[0]} names the clips that check --int8, and is no use without it.")
    source = model_file(args.model)
    shipped = is_shipped(source)
    ending = "-int8.onnx" if args.int8 else ".onnx"
    out = args.out or (Path(source.stem + ending) if shipped else source.with_name(f"model{ending}"))
    if args.int8:
        _int8(source, out, settings)
    else:
        _exact(source, out)
    if args.card:
        from slrzoo.training.exporting import write_card

        print(f"Card: {write_card(source, out)}")
