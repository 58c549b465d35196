import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slrzoo import UserError
from slrzoo.datasets.splits import BY_SIGNER, PROTOCOLS, SplitSettings, Splitter, default_protocol


def splitter_of(clips, protocol, **settings):
    return Splitter(clips, SplitSettings(protocol, **settings))


def table(seed, signers=8, clips=240, copies=20):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "path": [f"{n}.npy" for n in range(clips)],
            "label": [f"c{n % 6}" for n in range(clips)],
            "signer": [f"s{n}" for n in random.permutation(np.arange(clips) % signers)],
            "split": "",
            "group": np.r_[np.arange(clips - copies), random.integers(0, clips - copies, copies)],
        }
    )
    return frame.set_index(frame.index * 3)  # unusable clips leave gaps in the index


@pytest.mark.parametrize("protocol", [name for name in PROTOCOLS if name != "official"])
@given(seed=st.integers(0, 999), signers=st.integers(5, 12))
def test_invariants(protocol, seed, signers):
    clips = table(seed, signers)
    splitter = splitter_of(clips, protocol, seed=seed)
    tested = np.zeros(len(clips), int)
    for fold in range(len(splitter)):
        split = splitter.split(fold)
        used = clips.assign(split=split)[split != "unused"]
        assert used.groupby("group")["split"].nunique().max() == 1
        who = {name: set(rows["signer"]) for name, rows in used.groupby("split")}
        if protocol in BY_SIGNER:
            assert not who["test"] & (who["train"] | who["val"])
        if len(who["train"] | who["val"]) >= 5:
            assert not who["train"] & who["val"]
        tested += split == "test"
    if len(splitter) > 1:
        assert (tested == 1).all()
    assert tested.any() == (protocol != "all")


def test_clip_splits_are_stratified():
    clips = table(0, signers=2, clips=300, copies=0)
    for protocol in ("kfold", "random"):
        split = splitter_of(clips, protocol).split(0)
        assert set(clips["label"][split == "test"].value_counts()) == {10}
        assert set(clips["label"][split == "val"].value_counts()) == {4}


def test_the_official_split_is_kept_and_validation_comes_from_training():
    clips = table(0, copies=0).assign(split=["train", "train", "test"] * 80)
    split = splitter_of(clips, "official").split(0)
    assert ((split == "test") == (clips["split"] == "test")).all()
    assert (split == "val").any()
    clips["split"] = ["train", "val", "test"] * 80
    assert (splitter_of(clips, "official").split(0) == clips["split"]).all()


def test_validation_never_takes_the_last_clip_of_a_class():
    clips = table(0, copies=0).assign(label=[f"c{n}" for n in range(240)])
    assert set(splitter_of(clips, "all").split(0)) == {"train"}


def test_default_protocol():
    clips = table(0)
    assert default_protocol(clips) == "signer"
    assert default_protocol(clips.assign(signer="")) == "random"
    assert default_protocol(clips.assign(split=["train", "test"] * 120)) == "official"


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        ({}, {"protocol": "lso"}, "Did you mean 'loso'"),
        ({}, {"protocol": "official"}, "each clip's split"),
        ({"signer": ""}, {"protocol": "loso"}, "each clip's signer"),
        ({"signer": "one"}, {"protocol": "signer"}, "needs 2 signers"),
        ({}, {"protocol": "signer", "test_signers": ["s99"]}, "s99"),
        ({}, {"protocol": "random", "test_signers": ["s1"]}, "goes with protocol `signer`"),
    ],
)
def test_impossible_protocols_are_refused(change, settings, cause):
    with pytest.raises(UserError, match=cause):
        splitter_of(table(0).assign(**change), **settings)


def test_clips_that_are_all_copies_are_refused_with_the_cause():
    with pytest.raises(UserError, match="count as one, which leaves 1"):
        splitter_of(table(0).assign(group=0), "signer").split(0)
