from pathlib import Path

import numpy as np
import onnx
import pytest

import slrzoo
from slrzoo.io.clip import Clip
from slrzoo.layouts import HOLISTIC
from slrzoo.models import ConvTransformer, TorchRecognizer
from tests.helpers import landmarks

STORED = Path(__file__).parents[1] / "stored/1/model.onnx"


def without_hands(path):
    clip = landmarks(path)
    clip[:, HOLISTIC.indices(HOLISTIC.part("hands"))] = np.nan
    return clip


def test_a_clip_with_no_hand_gets_no_label(cli, synthetic, tmp_path):
    np.save(tmp_path / "a.npy", without_hands(synthetic / "synthetic_1/s1_1.npz"))
    for model in ("wlasl100", STORED):
        (answer,) = cli("predict", model, tmp_path / "a.npy", "--json").json
        assert answer["label"] is None and not answer["sure"] and "no hand" in answer["reason"]
    said = cli("predict", "wlasl100", tmp_path / "a.npy")
    assert said.out.endswith("\tno sign\n") and "no hand" in said.err


def test_a_model_that_reads_no_hands_needs_none(synthetic):
    model = TorchRecognizer(ConvTransformer(labels=["a", "b"], layout="holistic", parts=["body"]))
    assert model.predict(without_hands(synthetic / "synthetic_1/s1_1.npz")).label in ("a", "b")


def test_a_model_that_was_never_calibrated_is_never_sure(exported, synthetic):
    model, clip = slrzoo.load(exported), synthetic / "synthetic_1/s1_1.npz"
    label, _, _, sure = model.predict(clip)
    model.threshold = 0
    answer = model.predict(clip)
    assert sure and not answer.sure and answer.label == label and "not calibrated" in answer.reason


def test_no_answer_is_sure_where_several_people_sign(exported, synthetic):
    clip = Clip(landmarks(synthetic / "synthetic_1/s1_1.npz"), several_signers=True)
    answer = slrzoo.load(exported).predict(clip)
    assert answer.label == "synthetic_1" and not answer.sure and "several people" in answer.reason


def test_a_checkpoint_and_its_export_embed_alike(run, exported, synthetic):
    clip = synthetic / "synthetic_2/s1_1.npz"
    vector = slrzoo.load(exported).embed(clip)
    assert vector.shape == (onnx.load(exported).graph.output[1].type.tensor_type.shape.dim[1].dim_value,)
    np.testing.assert_allclose(slrzoo.load(run).embed(landmarks(clip)), vector, atol=1e-4)


def test_a_released_file_says_how_to_get_embeddings(synthetic):
    with pytest.raises(slrzoo.UserError, match="export that again"):
        slrzoo.load(STORED).embed(synthetic / "synthetic_1/s1_1.npz")


def test_an_aspect_is_parsed(cli, synthetic):
    clip = synthetic / "synthetic_1/s1_1.npz"
    wide, same = (cli("predict", "wlasl100", clip, "--aspect", value).out for value in ("16:10", "1.6"))
    assert wide == same and "16:9" in cli.error("predict", "wlasl100", clip, "--aspect", "1280")
