"""Make the pretrained model `wlasl100` in checkpoints/: a checkpoint to fine-tune, and an ONNX file.

It trains the default preset with seed 0 on the official train split, unless RUN holds that run already.

    python tools/pretrain.py WLASL100 RUN
"""

import argparse
from pathlib import Path

from slrzoo.cli import main as slrzoo
from slrzoo.export import export_onnx
from slrzoo.models import SignModel
from slrzoo.training.run_folder import read_result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="WLASL100's landmarks, with a manifest")
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "checkpoints/wlasl100")
    args = parser.parse_args()
    if not read_result(args.run) and slrzoo(
        ["fit", f"--data.root={args.data}", f"--out={args.run}", "--resume"]
    ):
        raise SystemExit(1)
    model = SignModel.load_from_checkpoint(args.run / "best.ckpt")
    model.provenance["data"]["init_args"]["root"] = None
    # Stored in half precision, for size. Loading widens the weights again.
    model.half().save(args.out.with_suffix(".ckpt"))
    export_onnx(SignModel.load_from_checkpoint(args.out.with_suffix(".ckpt")), args.out.with_suffix(".onnx"))
    slrzoo(["test", str(args.out.with_suffix(".ckpt")), f"--data.root={args.data}"])


if __name__ == "__main__":
    main()
