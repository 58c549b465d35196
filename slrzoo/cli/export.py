"""`slrzoo export`"""

from argparse import ArgumentParser
from pathlib import Path

from slrzoo.errors import UserError
from slrzoo.loading import model_file, pretrained


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder, a checkpoint or a pretrained name")
    parser.add_argument(
        "--out", type=Path, metavar="FILE.onnx", help="default: model.onnx beside the checkpoint"
    )
    args = parser.parse_args(argv)
    source = model_file(args.model)
    shipped = source.with_suffix(".md") in pretrained().values()
    out = args.out or (Path(f"{source.stem}.onnx") if shipped else source.with_name("model.onnx"))
    if source.suffix.lower() == ".onnx":
        raise UserError(f"{source} is already an ONNX file. Give a run folder or a checkpoint.")
    if out.suffix.lower() != ".onnx":
        raise UserError(f"--out must end in .onnx, and {out} does not.")

    from slrzoo.export import export_onnx
    from slrzoo.models import SignModel

    difference = export_onnx(model := SignModel.load_from_checkpoint(source), out)
    match = (
        "gives the checkpoint's labels, and its probabilities"
        if model.piecewise
        else "matches the checkpoint"
    )
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). It {match} within {difference:.0e}.")
