"""`slrzoo embed`"""

from argparse import ArgumentParser
from pathlib import Path

from slrzoo.cli import options
from slrzoo.errors import UserError
from slrzoo.io.files import require_new
from slrzoo.loading import model_file


def run(parser: ArgumentParser, argv: list[str]) -> None:
    parser.usage = "slrzoo embed [--config geometry | --ckpt MODEL] --data.root DIR --out FILE.npz"
    parser.epilog = (
        f"{options.DATA_SETTINGS} `slrzoo list embeddings` shows the presets; --model.NAME adjusts one."
    )
    parser.add_argument(
        "--ckpt", metavar="MODEL", help="a run folder or checkpoint, in place of fixed encoders"
    )
    parser.add_argument("--out", type=Path, metavar="FILE.npz", required=True)
    options.add_executor(parser)
    args, settings = options.parse_with_settings(parser, argv)
    require_new("--out", args.out, ".npz")
    checkpoint = args.ckpt and model_file(args.ckpt)

    from slrzoo.classical import Classical
    from slrzoo.classical.embed import embed
    from slrzoo.devices import default_device
    from slrzoo.models import SignModel
    from slrzoo.training.config import build_data, build_model, model_class, parse_config

    config = parse_config(settings, default="geometry")
    data, executor = build_data(config["data"]), options.executor(args)
    if checkpoint:
        if config["model"] != parse_config([], default="geometry")["model"]:
            raise UserError("--ckpt embeds with that model alone. Drop the model's preset and settings.")
        if isinstance(model := SignModel.load_from_checkpoint(checkpoint, default_device()), Classical):
            raise UserError(
                f"{checkpoint} is a classical head, which learns no embedding. Embed with its encoders."
            )
        dataset = data.open(model.reads, executor)
    elif issubclass(model_class(config["model"]), Classical):
        dataset = data.open(executor=executor)
        model = build_model(config["model"], dataset, sorted(set(dataset.clips["label"])))
    else:
        raise UserError(
            f"The model {config['name']} must be trained before it can embed. Give its run as --ckpt."
        )
    embeddings = embed(model, dataset)
    embeddings.save(args.out)
    blocks = ", ".join(f"{name} ({block.shape[1]})" for name, block in embeddings.blocks.items())
    left_out = (
        f", with {count} unusable clips left out" if (count := len(embeddings.recipe["skipped"])) else ""
    )
    print(f"Wrote {len(embeddings.clips)} clips to {args.out}{left_out}. Blocks: {blocks}.")
