"""A score with what it takes to read it: the protocol, who was seen, and what was left out."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from slrzoo.errors import some
from slrzoo.evaluation.intervals import top1_interval
from slrzoo.evaluation.predictions import Predictions
from slrzoo.io.files import natural_order
from slrzoo.runtime import is_sure

PROTOCOL_WORDS = {
    "official": "the dataset's own split",
    "signer": "held-out signers",
    "loso": "each signer held out in turn",
    "signer_kfold": "folds of held-out signers",
    "kfold": "stratified folds of clips, so seen signers",
    "random": "a random split of clips, so seen signers",
    "all": "a final fit on all clips, with no test score",
    "mixed": "each dataset under its own protocol",
    "external": "another dataset than the model trained on",
}
SYNTHETIC = "The data is synthetic, so these scores are evidence of nothing."


def summarise(
    predictions: Predictions, training_signers: Collection[str] | None, threshold: Any
) -> dict[str, Any]:
    """The scores of one split. `training_signers` is None where names cannot be compared.

    `threshold` is the confidence from which an answer is sure: one for all clips, or one for each.
    """
    sure = is_sure(predictions.confidence, threshold)
    signers = predictions.clips["signer"]
    known = training_signers is not None and (signers != "").all() and "" not in training_signers
    seen = int(signers.isin(list(training_signers or ())).sum()) if known else None
    by_dataset = {
        name: {key: scores[key] for key in ("top1", "top1_interval", "clips", "clips_of_seen_signers")}
        for name, own in predictions.by_dataset().items()
        for scores in [summarise(replace(own, clips=own.clips.drop(columns="dataset")), training_signers, 0)]
    }
    return {
        **predictions.scores(),
        "top1_interval": top1_interval(predictions.correct, signers.to_numpy() if seen == 0 else None),
        "mean_confidence": float(predictions.confidence.mean()),
        "coverage": float(sure.mean()),
        "top1_when_sure": float(predictions.correct[sure].mean()) if sure.any() else None,
        "clips_of_seen_signers": seen,
        "top1_by_signer": predictions.by_signer()["top1"].to_dict(),
        "classes_not_trained": sorted(set(predictions.truth[predictions.targets < 0]), key=natural_order),
        "classes_not_tested": sorted(set(predictions.labels) - set(predictions.truth), key=natural_order),
        **({"by_dataset": by_dataset} if by_dataset else {}),
    }


def protocol_line(result: dict[str, Any]) -> str:
    fold = (
        f", fold {result['fold']} (of 0 to {result['folds'] - 1})"
        if "fold" in result and result["folds"] > 1
        else ""
    )
    return f"Protocol {result['protocol']}: {PROTOCOL_WORDS[result['protocol']]}{fold}."


def signers_line(scores: dict[str, Any]) -> str:
    seen = scores["clips_of_seen_signers"]
    if seen is None:
        return "These clips' signers may have been in training, so take this as a seen-signer score."
    if seen:
        return f"{seen} of these {scores['clips']} clips show a signer seen in training."
    return "No signer of these clips was seen in training."


def score_lines(result: dict[str, Any], split: str) -> list[str]:
    """One split of a result in plain words, for the terminal and the report."""
    scores = result[split]
    interval = scores["top1_interval"]
    spread = (
        f"95% interval {interval[0]:.3f} to {interval[1]:.3f}"
        if interval
        else "by signer: "
        + ", ".join(f"{name} {top1:.3f}" for name, top1 in scores["top1_by_signer"].items())
    )
    left_out = f" ({result['skipped']} unusable clips of the dataset left out)" if result["skipped"] else ""
    lines = [
        protocol_line(result),
        f"{'Test' if split == 'test' else 'Validation'} top-1 {scores['top1']:.3f} ({spread}), "
        f"top-5 {scores['top5']:.3f}, F1 {scores['f1']:.3f}, on {scores['clips']} clips{left_out}.",
        signers_line(scores),
    ]
    for name, own in scores.get("by_dataset", {}).items():
        spread = (
            " (95% interval {:.3f} to {:.3f})".format(*own["top1_interval"]) if own["top1_interval"] else ""
        )
        lines.append(
            f"{name}, among its own labels: top-1 {own['top1']:.3f}{spread}, on {own['clips']} clips."
        )
    if whole := scores.get("recordings"):
        spread = "95% interval {:.3f} to {:.3f}".format(*whole["interval"]) if whole["interval"] else ""
        lines.append(
            f"With no bounds given, the word error rate is {whole['word_error_rate']:.3f} "
            f"({spread or 'too few signs for an interval'}), on {whole['signs']} signs "
            f"in {whole['recordings']} whole recordings."
        )
    if seen := result.get("left_out_as_seen"):
        lines.append(
            f"{seen} held-out clips are left out, as the model or its starting model was fitted on them."
        )
    if result.get("calibration", {}).get("threshold") == 0:
        lines.append("No validation clips have calibrated the model, so no answer is marked sure.")
    if 0 < scores["coverage"] < 1:
        lines.append(
            f"It is sure of {scores['coverage']:.0%} of them, with top-1 {scores['top1_when_sure']:.3f}. "
            f"Calibration error {scores['calibration_error']:.3f}."
        )
    if lacking := scores["classes_not_trained"]:
        lines.append(f"Training had no clip of {some(lacking)}, so those clips count as errors.")
    if untested := scores.get("classes_not_tested"):
        lines.append(
            f"The score says nothing of {len(untested)} classes with no clip here: {some(untested)}."
        )
    return lines + [SYNTHETIC] * result["synthetic"]


def result_lines(result: dict[str, Any]) -> list[str]:
    """The test score where there is one, else the validation score."""
    split = next((split for split in ("test", "val") if split in result), None)
    return score_lines(result, split) if split else [protocol_line(result)]
