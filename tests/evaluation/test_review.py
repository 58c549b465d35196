"""`inspect` finds wrong labels and bad clips, and its page corrects them."""

import json
import shutil

import jinja2
import numpy as np
import pandas as pd
import pytest

from slrzoo.datasets import Corpus
from slrzoo.evaluation.predictions import Predictions
from slrzoo.evaluation.report import surest_errors
from slrzoo.evaluation.review import by_neighbours
from slrzoo.io.clip_table import list_clips
from slrzoo.io.tables import write_frame
from tests.helpers import SHORT

HOSTILE = "=</script><img src=x onerror=alert(1)>"


def test_a_hand_worked_case():
    angles = np.radians([0, 0, 90, 90, 90, 90, 180, 180, 178, 182])
    clips = pd.DataFrame({"label": list("aaaabbccdd"), "group": [0, 1, 2, 2, 3, 4, 5, 6, 7, 8]})
    review = by_neighbours(np.c_[np.cos(angles), np.sin(angles)], clips, "")
    # The two copies at 90 degrees do not vouch for each other: cos 0 to their label, and 1 to b.
    assert review.suspects.head(2).round(6).to_dict("index") == {
        2: {"likely": "b", "margin": 1},
        3: {"likely": "b", "margin": 1},
    }
    assert review.alike[["first", "second"]].iloc[0].tolist() == ["c", "d"]


@pytest.fixture(scope="module")
def spoilt(cli, real_data, tmp_path_factory):
    """Five real signs, with a wrong label, a nearly handless clip, a shaking one and a trimmed copy."""
    folder, root = tmp_path_factory.mktemp("spoilt"), real_data / "wlasl100"
    clips = list_clips(root).query("label in ['bed', 'black', 'cousin', 'pizza', 'table']")
    clips = clips.groupby("label").head(8)[["path", "label"]].reset_index(drop=True)
    arrays = [np.load(root / path)["landmarks"].astype(np.float32) for path in clips["path"]]
    clips.loc[0, "label"] = "pizza"
    kept = np.flatnonzero(~np.isnan(arrays[9][:, 501:, 0]).all(1))[5]
    arrays[9][np.arange(len(arrays[9])) != kept, 501:] = np.nan
    arrays[17] += np.random.default_rng(0).normal(0, 0.015, arrays[17].shape)
    arrays[26] = arrays[25][3:] * 0.9 + np.random.default_rng(0).normal(0, 0.0003, arrays[25][3:].shape)
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
    clips = clips.assign(path=[f"{n}.npy" for n in clips.index]).replace({"bed": HOSTILE})
    write_frame(folder / "manifest.csv", clips)
    page = tmp_path_factory.mktemp("page") / "page.html"
    return folder, page, json.loads(cli("inspect", folder, "--json", "--out", page).out)


def test_each_planted_fault_is_listed(spoilt):
    *_, found = spoilt
    assert [found["suspects"][0][key] for key in ("path", "label", "likely")] == ["0.npy", "pizza", HOSTILE]
    worst, *few_hands, shaking = found["badly_tracked"]
    assert (worst["path"], shaking["path"], shaking["reason"]) == ("9.npy", "17.npy", "its hands jitter")
    assert len(few_hands) <= 3
    assert [[clip["path"] for clip in pair] for pair in found["near_copies"]] == [["25.npy", "26.npy"]]


def test_the_page_plays_clips_and_saves_a_corrected_manifest(cli, spoilt, tmp_path):
    folder, page, _ = spoilt
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    before, errors = (folder / "manifest.csv").read_bytes(), []
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        for event in ("pageerror", "dialog"):
            tab.on(event, lambda happening: errors.append(happening))
        tab.goto(page.as_uri())
        picture = tab.locator(".card img").first
        assert len({picture.screenshot() for _ in range(4)}) > 1
        tab.locator('[data-row="0"] button').first.click()
        tab.locator('[data-row="9"] [type=checkbox]').first.check()
        tab.locator('[data-row="17"] [name=label]').first.fill('new, "sign"')
        assert tab.get_by_role("status").inner_text() == "2 relabelled, 1 left out."
        with tab.expect_download() as download:
            tab.get_by_text("Save the corrected manifest").click()
        download.value.save_as(tmp_path / "corrected.csv")
    expected = list_clips(folder)["label"].to_dict() | {0: HOSTILE, 17: 'new, "sign"'}
    del expected[9]
    assert Corpus(tmp_path / "corrected.csv").open().clips["label"].tolist() == list(expected.values())
    assert '"=' not in (tmp_path / "corrected.csv").read_text()
    cli("fit", *SHORT, "--data.root", tmp_path / "corrected.csv", "--out", tmp_path / "run")
    assert len(pd.read_csv(tmp_path / "run/splits.csv")) == len(expected)
    assert not errors
    assert (folder / "manifest.csv").read_bytes() == before


def test_held_out_predictions_judge_a_skeleton_that_the_encoder_cannot_read(cli, tmp_path):
    for number, label in enumerate("aaabbb"):
        (tmp_path / "data" / label).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "data" / label / f"{number}.npy", np.random.default_rng(number).random((5, 20, 3)))
    dataset = Corpus(tmp_path / "data").open()
    chances = np.array([[0.4, 0.6], [0.8, 0.2], [0.9, 0.1]])
    predictions = Predictions(dataset.clips.loc[[0, 1, 4]], ["a", "b"], chances)
    predictions.save(tmp_path / "bench/runs/fold0")
    command = "inspect", tmp_path / "data", "--out", tmp_path / "page.html"
    assert "cannot read layout 'kinect_v1'" in cli(*command).out
    found = json.loads(cli(*command, "--run", tmp_path / "bench", "--json").out)
    assert [(clip["path"], clip["likely"]) for clip in found["suspects"]] == [
        ("b/4.npy", "a"),
        ("a/0.npy", "b"),
    ]
    cards = surest_errors(Predictions.load(tmp_path / "bench/runs/fold0"), dataset, 5)
    page = jinja2.Environment(
        loader=jinja2.PackageLoader("slrzoo.evaluation"), undefined=jinja2.StrictUndefined
    )
    page.filters["fixed"] = str
    assert page.get_template("parts.html").module.surest_errors(cards).count("<img") == 6
    assert [[shown.path for shown in card.shown] for card in cards] == [
        ["b/4.npy", "b/3.npy", "a/1.npy"],
        ["a/0.npy", "a/1.npy", "b/3.npy"],
    ]
