import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import slrzoo
from slrzoo.evaluation.calibration import calibrate, tempered
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.summary import summarise
from tests.helpers import TINY, absolute_rows, metrics, rows, write_rows


def predictions(targets, probabilities):
    clips = pd.DataFrame({"path": "", "label": list(map(str, targets)), "signer": ""})
    return Predictions(clips, list(map(str, range(len(probabilities[0])))), np.array(probabilities))


@pytest.mark.parametrize("temperature", [0.4, 1, 2.5])
def test_a_known_temperature_is_found_and_the_threshold_holds_on_new_clips(temperature):
    random = np.random.default_rng(0)
    logits = random.normal(0, 12, (8000, 10))
    targets = (logits + random.gumbel(size=logits.shape)).argmax(1)  # a draw from the softmax
    first, second = (predictions(targets[n::2], softmax(logits[n::2] * temperature, 1)) for n in (0, 1))
    found = calibrate(first)
    assert found.temperature == pytest.approx(temperature, rel=0.05)
    second = tempered(second, found.temperature)
    assert second.scores()["calibration_error"] < 0.03
    assert np.mean(second.confidence[second.correct] >= found.threshold) == pytest.approx(0.95, abs=0.02)


def test_a_poor_model_is_sure_only_where_it_is_likelier_right_than_wrong():
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.2, (8000, 10))
    targets = (logits + random.gumbel(size=logits.shape)).argmax(1)
    first, second = (predictions(targets[n::2], softmax(logits[n::2], 1)) for n in (0, 1))
    found = calibrate(first)
    sure = tempered(second, found.temperature).confidence >= found.threshold
    assert second.correct.mean() < 0.4 < 0.55 < second.correct[sure].mean()


def test_a_few_right_answers_claim_no_certainty():
    few = predictions([0, 1, 0], [[0.99, 0.01], [0.01, 0.99], [0.99, 0.01]])
    found = calibrate(few)
    assert (
        tempered(few, found.temperature).confidence == pytest.approx(4 / 5, abs=1e-3)
        and found.threshold == 0.7
    )
    assert calibrate(predictions([1, 7], [[0.9, 0.1]] * 2)) == (1, 0)


def test_calibration_error_and_coverage_by_hand():
    found = predictions([0, 1, 0, 0], [[0.95, 0.05], [0.95, 0.05], [0.65, 0.35], [1, 0]])
    # The top step holds three clips, with mean confidence 2.9 / 3 and two right. The other holds one.
    assert found.scores()["calibration_error"] == pytest.approx((0.9 + 0.35) / 4)
    np.testing.assert_allclose(found.coverage_curve(), [[1 / 4, 3 / 4, 1], [1, 2 / 3, 3 / 4]])
    scores = summarise(found, None, 0.9)
    assert (scores["coverage"], scores["top1_when_sure"]) == (0.75, 2 / 3)


def test_the_run_its_checkpoint_and_its_export_agree(cli, run, exported, synthetic):
    calibration, first = metrics(run)["calibration"], rows(run / "predictions.csv")[0]
    assert (
        calibration["temperature"] != 1 and "Accuracy against coverage" in (run / "report.html").read_text()
    )
    for model in map(slrzoo.load, (run, exported)):
        assert model.threshold == calibration["threshold"] > 0
        assert model.predict(synthetic / first["path"]).confidence == pytest.approx(
            float(first["confidence"]), abs=1e-4
        )


def test_predict_marks_what_is_no_sign(cli, synthetic):
    paths = sorted(synthetic.glob("*/s1_*.npz"))
    answers = cli("predict", "wlasl100", *paths, "--json").json
    threshold = slrzoo.load("wlasl100").threshold
    assert [a["sure"] for a in answers] == [a["confidence"] >= threshold for a in answers]
    marks = [line.endswith("\tunsure") for line in cli("predict", "wlasl100", *paths).out.splitlines()]
    assert any(marks) and marks == [not answer["sure"] for answer in answers]


def test_test_clips_have_no_say(cli, run, synthetic, tmp_path):
    tested = {row["path"] for row in rows(run / "predictions.csv")}
    relabelled = [
        {**row, "label": "synthetic_1"} if row["path"].removeprefix(f"{synthetic}/") in tested else row
        for row in absolute_rows(synthetic)
    ]
    manifest = write_rows(tmp_path / "m.csv", relabelled)
    cli(
        "fit",
        "--config",
        "gru_small",
        *TINY,
        "--trainer.max_epochs",
        6,
        "--data.root",
        manifest,
        "--out",
        tmp_path,
    )
    assert metrics(tmp_path)["calibration"] == metrics(run)["calibration"]
    assert metrics(tmp_path)["test"]["top1"] != metrics(run)["test"]["top1"]
