import shutil
import subprocess

import optuna
import pytest
import torch
import yaml

from slrzoo.models import SignModel
from slrzoo.training.config import parse_config
from slrzoo.training.search_space import SearchSpace
from tests.helpers import COMMAND, SHORT, absolute_rows, metrics, rows, wait_for, write_rows

FEW = [*SHORT, "--data.min_batches", "2"]


def test_tpe_prunes_resumes_and_writes_a_config_for_fit(cli, synthetic, tmp_path):
    (tmp_path / "space.yaml").write_text(
        "model.lr: {low: 1e-6, high: 1e-2, log: true}\nmodel.units: [[16], [8, 8]]\n"
    )
    arguments = [
        "tune",
        *FEW,
        "--trainer.max_epochs",
        "4",
        "--space",
        tmp_path / "space.yaml",
        "--trials",
        "12",
        "--workers",
        "2",
    ]
    arguments += ["--data.root", synthetic]
    cli(*arguments, "--out", tmp_path / "whole")
    trials = rows(tmp_path / "whole/trials.csv")
    pruned = [trial["trial"] for trial in trials if trial["state"] == "pruned"]
    assert len(trials) == 12 and pruned
    assert all(len(rows(tmp_path / "whole/trials" / number / "history.csv")) < 4 for number in pruned)
    assert not any("test" in metrics(folder) for folder in tmp_path.glob("whole/trials/*"))

    with subprocess.Popen(
        [*COMMAND, *arguments, "--out", tmp_path / "killed"], stderr=subprocess.DEVNULL
    ) as process:
        wait_for((tmp_path / "killed/trials/4/last.ckpt").exists, process)
        process.kill()
    cli(*arguments, "--out", tmp_path / "killed")
    assert rows(tmp_path / "killed/trials.csv") == trials

    cli("fit", "--config", tmp_path / "whole/best.yaml", "--out", tmp_path / "run")
    assert metrics(tmp_path / "run")["val"]["top1"] == max(
        float(t["val_top1"]) for t in trials if t["state"] == "complete"
    )
    assert "other search" in cli.error(*arguments, "--search", "random", "--out", tmp_path / "whole")


@pytest.mark.parametrize("protocol", ["official", "signer"])
def test_test_labels_change_no_model_and_no_choice(cli, synthetic, tmp_path, protocol):
    records = [
        {**row, "split": "test" if row["signer"] == "s2" else "train"} for row in absolute_rows(synthetic)
    ]
    wrong = [
        {**row, "label": ["synthetic_1", "a new class"][n % 2]} if row["split"] == "test" else row
        for n, row in enumerate(records)
    ]
    found = []
    for version in (records, wrong):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        data = ["--data.root", write_rows(tmp_path / "clips.csv", version), "--data.protocol", protocol]
        data += ["--data.test_signers", "[s2]"] * (protocol == "signer")
        cli("tune", *FEW, *data, "--trials", 3, "--out", tmp_path / "out/tune")
        cli("fit", "--config", tmp_path / "out/tune/best.yaml", "--out", tmp_path / "out/run")
        models = [SignModel.load_from_checkpoint(path) for path in sorted(tmp_path.glob("out/**/best.ckpt"))]
        choices = [(tmp_path / "out/tune" / name).read_text() for name in ("trials.csv", "best.yaml")]
        found.append(
            (
                [model.state_dict() for model in models],
                choices + [m.labels for m in models],
                metrics(tmp_path / "out/run"),
            )
        )
    (weights, choices, result), (other_weights, other_choices, other_result) = found
    assert len(weights) == 4 and choices == other_choices and result["val"] == other_result["val"]
    torch.testing.assert_close(weights, other_weights, rtol=0, atol=0)
    assert result["test"]["log_loss"] != other_result["test"]["log_loss"]


def test_the_papers_space_draws_each_layer():
    space = SearchSpace("rnn_paper", parse_config(["--config", "lstm_paper"]))
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    draws = [space.draw(study.ask()) for _ in range(50)]
    assert {units for draw in draws for units in draw["model.units"]} == set(range(64, 449, 32))
    assert {len(draw["model.units"]) for draw in draws} == {4} and {
        draw["data.batch_size"] for draw in draws
    } == {16, 32}
    assert all(1e-4 <= draw["model.lr"] <= 1e-3 and 0.2 <= draw["model.dropout"] <= 0.5 for draw in draws)


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({"model.lrr": [1]}, "Did you mean 'model.lr'"),
        ({"data.split_seed": [0, 1]}, "Unknown setting to tune"),
        ({"model.lr": {"low": 0, "high": 1, "log": True}}, "above zero"),
        ({"model.frames": [0]}, "Every trial failed"),
    ],
)
def test_a_bad_space(cli, synthetic, tmp_path, space, cause):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(space))
    assert cause in cli.error(
        "tune",
        *FEW,
        "--space",
        tmp_path / "s.yaml",
        "--trials",
        1,
        "--data.root",
        synthetic,
        "--out",
        tmp_path / "out",
    )
