"""Make the pretrained models `wlasl2000` and `wlasl100` from WLASL's landmarks.

    python tools/pretrain.py WLASL2000 WLASL100 RUN

It trains the encoder, unless RUN holds it already; that needs a GPU. Then it gives the encoder each model's
signs, calibrates it and writes it to checkpoints/, which takes three minutes on one core.

`--without-wlasl100` makes RUN/without100.onnx instead, from none of WLASL100's signs or their synonyms.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pretrain_clips import read_clips, roles, with_synonyms, wlasl100_signs
from pretrain_encoder import Plan, train_encoder, unit
from torch import Tensor
from torch.nn import functional

from slrzoo.datasets import Corpus, SignDataset
from slrzoo.datasets.identity import HASHES, from_hashes
from slrzoo.datasets.lineage import Lineage
from slrzoo.devices import default_device
from slrzoo.evaluation.scoring import placements, run_on_clips
from slrzoo.export import export_onnx
from slrzoo.layouts import HOLISTIC
from slrzoo.loading import WLASL_LICENCE
from slrzoo.models import GeneralEncoder, SignModel, TorchRecognizer
from slrzoo.training.provenance import calibrate_model, provenance

# Pretraining varies each clip's bounds, so the margin needs none. The random changes are for fine-tuning.
SETTINGS = {
    "parts": ["body", "hands"],
    "trim_margin": 12,
    "fill_gaps": 3,
    "lead_right": True,
    "mirror_average": False,
    "mirror": 0.05,
}
# The logit of "none of these" while wlasl100's signs are fitted, and each model's `unknown`.
NONE_OF_THESE, UNKNOWN = 7.0, {"wlasl100": 4.0, "wlasl2000": 0.0, "without100": 0.0}
Datasets = dict[str, SignDataset]


def build(weights: dict[str, Any], labels: list[str], unknown: float | None = None) -> GeneralEncoder:
    size = {name: weights[name] for name in ("frames", "width", "blocks")}
    recipes = {"landmarks": {"aspect": "auto", "visibility": False, "face": False}}
    model = GeneralEncoder(
        labels=labels, layout=HOLISTIC, recipes=recipes, unknown=unknown, **size, **SETTINGS
    )
    model.net.load_state_dict(weights["net"])
    model.pipeline.features.load_state_dict(weights["features"])
    model.get_buffer("pipeline.prepare.5.seen").fill_(1)  # or fine-tuning would hide the points that it lacks
    return model.eval()


def rows_of(dataset: SignDataset, table: pd.DataFrame, name: str) -> pd.DataFrame:
    return dataset.clips[dataset.clips["path"].isin(table["path"][table["dataset"] == name])]


def lineage(table: pd.DataFrame, datasets: Datasets) -> Lineage:
    """wlasl2000's clips are known by their hashes alone, since their resampled motion matches no video."""
    found = []
    for role in ("train", "val"):
        large, small = (
            data.identities(rows_of(data, table[table["role"] == role], n)) for n, data in datasets.items()
        )
        found.append(np.concatenate([from_hashes(large[list(HASHES.names)]), small]))
    return Lineage(*found, tuple(table["signer"][table["role"] == "train"].unique()))


def fit_signs(model: SignModel, embeddings: Tensor, targets: Tensor) -> None:
    """Each sign starts at its mean. Clips whose target is -1 then push it away from the other signs."""
    known, weight = targets >= 0, model.classifier.weight
    weight.data = unit(torch.zeros_like(weight).index_add_(0, targets[known], embeddings[known]))
    torch.manual_seed(0)
    optimiser, sides = torch.optim.Adam([weight], 3e-3), [known.nonzero()[:, 0], (~known).nonzero()[:, 0]]
    for _ in range(0 if known.all() else 60):
        rows = torch.cat([side[torch.randint(len(side), (512,))] for side in sides])
        logits = model.classifier(embeddings[rows] + 0.04 * torch.randn_like(embeddings[rows]))
        logits = functional.pad(logits, (0, 1), value=NONE_OF_THESE)
        optimiser.zero_grad()
        functional.cross_entropy(logits, targets[rows] % logits.shape[1]).backward()
        optimiser.step()
    # Half precision makes the files small. A row's length does not count.
    weight.data = unit(weight.data).half().float()


def finish(
    weights: dict[str, Any], table: pd.DataFrame, folders: dict[str, Path], names: list[str], out: Path
) -> None:
    encoder = build(weights, ["a", "b"])
    datasets = {name: Corpus(folder).open(encoder.reads) for name, folder in folders.items()}
    learnt = {name: rows_of(data, table[table["role"] == "train"], name) for name, data in datasets.items()}
    runner = TorchRecognizer(encoder)
    vectors = [run_on_clips(runner, encoder.reads, datasets[n], own) for n, own in learnt.items() if len(own)]
    embeddings = unit(torch.from_numpy(np.concatenate([found["embedding"] for found in vectors])))
    examples, small = pd.concat(learnt.values())["label"], wlasl100_signs(table)
    for name in names:
        source = "wlasl100" if name == "wlasl100" else "wlasl2000"
        dataset, labels = datasets[source], sorted(small if name == "wlasl100" else set(examples))
        model, targets = build(weights, labels, UNKNOWN[name]), pd.Index(labels).get_indexer(examples)
        usable = (targets >= 0) | ~examples.isin(with_synonyms(table, small)).to_numpy()
        fit_signs(model, embeddings[usable], torch.from_numpy(targets[usable]))
        model.study((label, dataset.clip(row).landmarks) for row, label in learnt[source]["label"].items())
        section = {"class_path": "slrzoo.data.SignData", "init_args": {"root": None, "protocol": "official"}}
        model.provenance = provenance(section, dataset, [WLASL_LICENCE])
        held = rows_of(dataset, table[(table["role"] == "val") & table["label"].isin(labels)], source)
        model.provenance["held_out"]["val"] = torch.tensor(placements(held))
        model.provenance["lineage"] = lineage(table, datasets).to_dict()
        model.half().float()
        calibrate_model(model, dataset, held)
        export_onnx(model, out / f"{name}.onnx")
        model.half().save(out / f"{name}.ckpt")
        print(f"Wrote {out / name}.ckpt and .onnx: {len(labels)} signs, {model.calibration}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("wlasl2000", "wlasl100", "run"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--without-wlasl100", action="store_true")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "checkpoints")
    args = parser.parse_args()
    table, landmarks = read_clips(args.wlasl2000, args.wlasl100)
    table["role"] = roles(table, wlasl100_signs(table) if args.without_wlasl100 else set())
    names = ["without100"] if args.without_wlasl100 else ["wlasl2000", "wlasl100"]
    if not (file := args.run / f"{names[0]}.pt").exists():
        args.run.mkdir(parents=True, exist_ok=True)
        device = torch.device(default_device())
        torch.save(train_encoder(table[table["role"] == "train"], landmarks, Plan(), device), file)
    if not args.without_wlasl100:
        # One sign has no clip but a validation clip, which then gives its mean.
        unlearnt = ~table["label"].isin(table["label"][table["role"] == "train"])
        table.loc[unlearnt & (table["role"] == "val"), "role"] = "train"
    folders = {"wlasl2000": args.wlasl2000, "wlasl100": args.wlasl100}
    finish(torch.load(file), table, folders, names, args.run if args.without_wlasl100 else args.out)


if __name__ == "__main__":
    main()
