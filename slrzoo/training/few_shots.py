"""Top-1 against clips a sign: from scratch, fine-tuned and taught, on the same draws and test clips."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from slrzoo.datasets import SignDataset
from slrzoo.datasets.splits import Splitter
from slrzoo.errors import UserError, require_range
from slrzoo.evaluation import plots
from slrzoo.evaluation.intervals import top1_interval
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.report import write_page
from slrzoo.evaluation.scoring import every_point, predict_clips
from slrzoo.evaluation.summary import SYNTHETIC, protocol_line, signers_line, summarise
from slrzoo.io.tables import write_frame
from slrzoo.loading import load
from slrzoo.runtime import Recognizer
from slrzoo.training.benchmark import folder_name
from slrzoo.training.config import Config, with_data
from slrzoo.training.jobs import agree_with_plan, require_test_clips, split_key
from slrzoo.training.output_lock import claimed
from slrzoo.training.run import open_data
from slrzoo.training.runner import Runner

log = logging.getLogger(__name__)


@dataclass
class ShotsResult:
    """`table` has a row for each method and number of clips a sign, and `lines` say how to read it."""

    folder: Path
    table: pd.DataFrame
    lines: list[str]


def _taught(base: Recognizer, dataset: SignDataset, shots: int, draw: int) -> Predictions:
    settings = replace(dataset.corpus.split_settings, shots=shots, draw=draw)
    drawn = dataset.clips[Splitter(dataset.clips, settings).split(settings.fold) == "train"]
    examples = {label: list(map(dataset.clip, clips.index)) for label, clips in drawn.groupby("label")}
    model = base.teach(examples, forget=True, aspect=1, skip_bad=True)  # the dataset has corrected the aspect
    return predict_clips(model, every_point(model), dataset, dataset.clips_in("test"))


def _lines(dataset: SignDataset, base: Recognizer, tested: Predictions, draws: int) -> tuple[list[str], bool]:
    """What the scores need beside them, and whether every test signer is new."""
    signers = [*dataset.clips["signer"][~dataset.splits["split"].isin(["test", "seen"])].unique()]
    scores = summarise(
        tested, signers + dataset.inherited.signers_among(dataset.identities(dataset.clips)), 0
    )
    fold = {"fold": dataset.corpus.split_settings.fold, "folds": len(dataset.splitter)}
    lines = [
        f"{protocol_line({'protocol': dataset.splitter.protocol, **fold})} {scores['clips']} test clips.",
        signers_line(scores),
        f"Top-1 is {f'the mean of {draws} draws' if draws > 1 else 'of one draw'} of the training clips. "
        "No clips validate.",
    ]
    if seen := len(dataset.clips_in("seen")):
        lines.append(f"{seen} test clips are left out, as the pretrained model was fitted on them.")
    if known := set(base.labels) & set(tested.truth):
        lines.append(
            f"The pretrained model has learnt {len(known)} of these labels, which flatters its scores."
        )
    return lines + [SYNTHETIC] * dataset.synthetic, scores["clips_of_seen_signers"] == 0


def few_shots(
    configs: dict[str, Config],
    folder: Path,
    shots: Sequence[int],
    draws: int,
    runner: Runner,
) -> ShotsResult:
    """The last of `configs` fine-tunes the model that is also taught. Finished runs are not repeated."""
    require_range("`seeds`", draws, 1)
    require_range("Each of `shots`", min(shots, default=0), 1)
    folder, shots, tuned = folder.absolute(), sorted(set(shots)), [*configs.values()][-1]
    with claimed(folder):
        dataset = open_data(with_data(tuned, shots=shots[-1]), runner.extractor)[0].dataset
        require_test_clips(dataset)
        if (most := dataset.clips_in("train")["label"].value_counts().max()) < shots[-1]:
            raise UserError(f"No sign has more than {most} training clips, so `shots` cannot be {shots[-1]}.")
        keys = {"clips": split_key(open_data(tuned, runner.extractor)[0].dataset)}
        plan = agree_with_plan(folder / "shots.json", keys)
        runner = runner.in_group(plan["group"]).with_workers()
        base = load(tuned["init"]).exported()
        found = {("taught", k, d): _taught(base, dataset, k, d) for k, d in product(shots, range(draws))}
        jobs = {}
        for (name, config), k, draw in product(configs.items(), shots, range(draws)):
            settings = {**with_data(config, shots=k, draw=draw), "seed_everything": draw}
            place = folder / "runs" / folder_name(name) / f"shots{k}-draw{draw}"
            jobs[name, k, draw] = runner.job(f"{name} {place.name}", settings, place)
        wanted = dataset.clips_in("test")["path"]
        for (key, job), outcome in zip(jobs.items(), runner.run([*jobs.values()]), strict=True):
            if isinstance(outcome, str):
                raise UserError(f"{job.title} failed: {outcome}")
            own = Predictions.load(job.folder)
            kept = own.clips["path"].isin(wanted).to_numpy()
            found[key] = Predictions(own.clips[kept], own.labels, own.probabilities[kept])
            log.info("%s: top-1 %.3f", job.title, found[key].correct.mean())
        lines, new_signers = _lines(dataset, base, found["taught", shots[0], 0], draws)
        rows = []
        for method, k in product([*configs, "taught"], shots):
            correct = np.array([found[method, k, draw].correct for draw in range(draws)])
            signers = found[method, k, 0].clips["signer"].to_numpy() if new_signers else None
            low, high = top1_interval(correct.mean(0), signers) or (np.nan, np.nan)
            rows.append((method, k, correct.mean(), low, high, pd.Series(correct.mean(1)).std()))
        table = pd.DataFrame(
            rows, columns=["method", "shots", "top1", "top1_low", "top1_high", "top1_draw_sd"]
        )
        write_frame(folder / "shots.csv", table.assign(protocol=dataset.splitter.protocol))
        title = f"Clips a sign: {folder.name}"
        write_page(
            folder / "report.html",
            "shots.html",
            title=title,
            lines=lines,
            table=table,
            plot=plots.shot_curves(table),
        )
        return ShotsResult(folder, table, lines)
