"""What a model learns from its training clips beside its weights, and what it ignores in a clip."""

import numpy as np
import pandas as pd
import pytest
import torch

import slrzoo
from slrzoo.layouts import HOLISTIC
from slrzoo.layouts.builtin import KINECT_V1
from slrzoo.models import ConvTransformer, SignModel
from slrzoo.nn.transforms.timing import ActiveSpan
from tests.helpers import landmarks, padded, rows


def mirrored(clip, layout=KINECT_V1):
    return clip[:, layout.indices(layout.mirrored[name] for name in layout.points)] * [-1, 1, 1]


@pytest.fixture(scope="module")
def skeletons(real_data):
    """Four real signs by five signers. Every other clip of the first is mirrored, and called LEFT."""
    table = pd.read_csv(real_data / "isl30/manifest.csv")
    table = table[table["label"].isin(table["label"].unique()[[0, 3, 4, 5]]) & (table["signer"] < "s06")]
    clips = [(row.label, np.load(real_data / "isl30" / row.path).astype(float)) for row in table.itertuples()]
    first = clips[0][0]
    return [
        (label, clip) if label != first else ("LEFT", mirrored(clip)) if number % 2 else ("RIGHT", clip)
        for number, (label, clip) in enumerate(clips)
    ]


def test_a_mirror_pair_is_found_and_told_apart_in_the_checkpoint_and_the_export(skeletons, tmp_path):
    labels = sorted({label for label, _ in skeletons})
    model = ConvTransformer(labels=labels, layout=KINECT_V1, width=8, blocks="c").eval()
    model.study(skeletons[::3])
    assert [set(pair["labels"]) for pair in model.mirror_pairs] == [{"LEFT", "RIGHT"}]
    model.save(tmp_path / "m.ckpt")
    loaded = slrzoo.load(tmp_path / "m.ckpt")
    unseen = [example for example in skeletons[1::3] if example[0] in ("LEFT", "RIGHT")]
    for recognizer in (loaded, loaded.exported()):
        own, images = (
            recognizer.probabilities(landmarks=batch, lengths=lengths)
            for batch, lengths in (padded([f(clip) for _, clip in unseen]) for f in (np.array, mirrored))
        )
        assert [labels[n] for n in own[:, :2].argmax(1)] == [label for label, _ in unseen]
        np.testing.assert_allclose(images, own[:, [1, 0, 2, 3, 4]], atol=1e-4)


def test_a_head_on_an_embedding_file_learns_the_pair_and_rest_too(cli, skeletons, tmp_path):
    for number, (label, clip) in enumerate(skeletons):
        (tmp_path / "clips" / label).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "clips" / label / f"{number}.npy", clip)
    cli("embed", "--config", "geometry", "--data.root", tmp_path / "clips", "--out", tmp_path / "e.npz")
    cli("heads", tmp_path / "e.npz", "--config", "knn", "--protocol", "random", "--out", tmp_path / "run")
    paired = [row for row in rows(tmp_path / "run/predictions.csv") if row["label"] in ("LEFT", "RIGHT")]
    assert np.mean([row["label"] == row["predicted"] for row in paired]) >= 0.85
    model, (label, clip) = slrzoo.load(tmp_path / "run").exported(), skeletons[0]
    assert (label, model.predict(clip).label, model.predict(mirrored(clip)).label) == (
        "RIGHT",
        "RIGHT",
        "LEFT",
    )
    assert "at rest" in model.predict(clip[[20] * 30]).reason


def test_left_handed_signers_make_no_pair(skeletons):
    others = [(label, mirrored(clip) if n % 4 == 0 else clip) for n, (label, clip) in enumerate(skeletons)]
    others = [example for example in others if example[0] != "LEFT"]
    model = ConvTransformer(labels=sorted({label for label, _ in others}), layout=KINECT_V1)
    model.study(others)
    assert model.mirror_pairs == []


def test_a_fit_learns_what_rest_is(run, synthetic):
    rest = SignModel.load_from_checkpoint(run / "best.ckpt").rest
    clip = landmarks(synthetic / "synthetic_2/s1_1.npz")
    assert not rest.why_no_sign(clip, "synthetic_2")
    assert "at rest" in rest.why_no_sign(clip[[15] * 30], "synthetic_2")


@pytest.mark.parametrize("below_shoulders", [0.9, 1.5])
def test_a_long_wait_with_flickering_hands_is_cut(synthetic, below_shoulders):
    clip, random = landmarks(synthetic / "synthetic_2/s1_1.npz"), np.random.default_rng(0)
    left, right = clip[0, HOLISTIC.indices(HOLISTIC.shoulders)]
    waits = clip[[0] * 300] + random.normal(0, 0.002, (300, 543, 3))
    for hand, shoulder in zip(HOLISTIC.hands, (left, right), strict=True):
        place = shoulder + np.array([0, below_shoulders * (left - right)[0], 0])
        waits[:, HOLISTIC.indices(hand)] = place + random.normal(0, 0.003, (300, 21, 3))
        waits[np.ix_(random.random(300) < 0.5, HOLISTIC.indices(hand))] = np.nan
    clips = padded([clip, np.concatenate([waits[:150], clip, waits[150:]])])
    (first, waited_first), (last, waited_last) = ActiveSpan(HOLISTIC)(*map(torch.from_numpy, clips))
    assert abs(waited_first - 150 - first) <= 3 and abs(waited_last - 150 - last) <= 3
