"""Search settings with Optuna. Trials train and validate, and never score a test clip.

Trials run in rounds. A round is drawn from, and pruned against, the rounds before it alone, so the
search does not depend on which trial ends first, on the executor, or on being killed and resumed.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from slrzoo.errors import UserError, require_range
from slrzoo.io.files import digest
from slrzoo.io.tables import write_frame
from slrzoo.presets import as_options
from slrzoo.training.callbacks import Epoch
from slrzoo.training.config import build_model, parse_config, write_config
from slrzoo.training.jobs import RunJob, agree_with_plan, settings_key, split_key
from slrzoo.training.output_lock import claimed
from slrzoo.training.run import open_data
from slrzoo.training.run_folder import read_history
from slrzoo.training.runner import Runner
from slrzoo.training.search_space import SearchSpace
from slrzoo.training.tracking import Tracking

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TuneResult:
    """The best trial: its config for `fit`, what it changed, and its optimistic validation top-1."""

    config: Path
    trial: int
    changes: dict[str, Any]
    top1: float
    protocol: str


def _study_of(trials: Sequence[FrozenTrial], **parts: Any) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", **parts)
    study.add_trials(trials)
    return study


def _curve(history: Sequence[Epoch]) -> dict[int, float]:
    return {int(epoch["epoch"]): epoch["val/top1"] for epoch in history if "val/top1" in epoch}


@dataclass
class _BelowMedian:
    """Optuna's median rule, against the `earlier` trials, after a quarter of the epochs."""

    earlier: list[FrozenTrial]
    epochs: int

    def __call__(self, history: Sequence[Epoch]) -> bool:
        if not history or history[-1]["epoch"] + 1 >= self.epochs:
            return False
        pruner = optuna.pruners.MedianPruner(n_warmup_steps=self.epochs // 4)
        trial = _study_of(self.earlier, pruner=pruner).ask()
        for epoch, score in _curve(history).items():
            trial.report(score, epoch)
        return trial.should_prune()


def _draw(
    earlier: list[FrozenTrial], count: int, space: SearchSpace, search: str, seed: int
) -> list[tuple[optuna.Trial, dict[str, Any]]]:
    study, drawn = _study_of(earlier), []
    for number in range(len(earlier), len(earlier) + count):
        own_seed = int(digest(seed, number)[:8], 16)
        tpe = optuna.samplers.TPESampler(seed=own_seed, constant_liar=True)
        study.sampler = tpe if search == "tpe" else optuna.samplers.RandomSampler(own_seed)
        drawn.append((trial := study.ask(), space.draw(trial)))
    return drawn


def _record(
    trial: optuna.Trial, changes: dict[str, Any], job: RunJob, outcome: dict[str, Any] | str
) -> FrozenTrial:
    drawn: dict[str, Any] = {"params": trial.params, "distributions": trial.distributions}
    if isinstance(outcome, str):
        notes = {"changes": changes, "error": outcome}
        return optuna.trial.create_trial(state=TrialState.FAIL, user_attrs=notes, **drawn)
    history = read_history(job.folder)
    return optuna.trial.create_trial(
        state=TrialState.PRUNED if job.stop_when and job.stop_when(history) else TrialState.COMPLETE,
        value=outcome["val"]["top1"],
        intermediate_values=_curve(history),
        user_attrs={"changes": changes, "log_loss": outcome["val"]["log_loss"]},
        **drawn,
    )


def tune(
    settings: Sequence[str],
    folder: Path,
    space_name: str,
    search: str,
    trials: int,
    runner: Runner,
) -> TuneResult:
    """Go on until `trials` have ended, and write `best.yaml`."""
    require_range("`trials`", trials, 1, 10_000)
    base, folder = parse_config(settings), folder.absolute()
    space, data = SearchSpace(space_name, base), open_data(base, runner.extractor)[0].dataset
    with claimed(folder):
        if data.clips_in("val").empty:
            raise UserError(
                "Tuning needs validation clips, and this split has none. Raise `data.val_fraction`."
            )
        if len(data.splitter) > 1:
            log.warning(
                "Tuning on fold %d. Other folds test on its training clips: score this fold only.",
                base["data"]["init_args"]["fold"],
            )
        data.extract_streams(build_model(base["model"], data).reads)
        keys = {
            "settings": settings_key(base),
            "clips": split_key(data),
            "search": digest(space.settings, search),
        }
        plan = agree_with_plan(folder / "tune.json", keys, round=runner.with_workers().executor.slots())
        runner = runner.in_group(plan["group"], "trial")
        journal, size = str(folder / "optuna.log"), plan["round"] if search == "tpe" else trials
        # The folder is ours, so any lock on the journal is that of a killed command.
        Path(f"{journal}.lock").unlink(missing_ok=True)
        storage = optuna.storages.JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))
        study = _study_of([], storage=storage, study_name="slrzoo", load_if_exists=True)

        while (done := len(study.trials)) < trials:
            earlier = study.trials[: done - done % size]
            drawn = _draw(earlier, min(size, trials - len(earlier)), space, search, base["seed_everything"])[
                done % size :
            ]
            jobs = []
            for trial, changes in drawn:
                config = parse_config([*settings, *as_options(changes)])
                rule = (
                    _BelowMedian(earlier, config["trainer"]["max_epochs"] or 0) if search == "tpe" else None
                )
                place = folder / "trials" / str(trial.number)
                jobs.append(runner.job(f"trial {trial.number}", config, place, test=False, stop_when=rule))
            # Workers outlive a round, so their start is weighed against the whole search.
            search_like = [job.config for job in jobs] * -(-trials // len(jobs))
            outcomes = runner.suited_to(search_like, data).run(jobs)
            for (trial, changes), job, outcome in zip(drawn, jobs, outcomes, strict=True):
                study.add_trial(ended := _record(trial, changes, job, outcome))
                (job.folder / "last.ckpt").unlink(missing_ok=True)
                news = outcome if ended.value is None else f"validation top-1 {ended.value:.3f}"
                log.info("[%d/%d] %s: %s", trial.number + 1, trials, ended.state.name.lower(), news)
        best = _conclude(study.trials, settings, folder, runner.tracking)
        changes, protocol = best.user_attrs["changes"], data.splitter.protocol
        return TuneResult(folder / "best.yaml", best.number, changes, best.value or 0, protocol)


def _conclude(
    trials: list[FrozenTrial], settings: Sequence[str], folder: Path, tracking: Tracking | None
) -> FrozenTrial:
    table = pd.DataFrame(
        {
            "trial": trial.number,
            "state": trial.state.name.lower(),
            "val_top1": trial.value,
            "val_log_loss": trial.user_attrs.get("log_loss"),
            **trial.params,
            "error": trial.user_attrs.get("error", ""),
        }
        for trial in trials
    )
    write_frame(folder / "trials.csv", table)
    if not (complete := [trial for trial in trials if trial.state == TrialState.COMPLETE]):
        raise UserError(f"Every trial failed. The first: {table['error'][0]}")
    best = max(complete, key=lambda trial: (trial.value, -trial.user_attrs["log_loss"]))
    config = parse_config([*settings, *as_options(best.user_attrs["changes"])])
    write_config(folder / "best.yaml", config)
    if tracking:
        with tracking.summary(folder, best.user_attrs["changes"]) as run_log:
            run_log.table("trials", table)
    return best
