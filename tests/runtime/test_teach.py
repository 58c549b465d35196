import json

import numpy as np
import onnx
import onnxruntime
import pytest

import slrzoo
from slrzoo.data import SignData
from slrzoo.datasets.lineage import Lineage
from slrzoo.layouts import HOLISTIC
from slrzoo.runtime.gallery import OWN_PROBABILITIES, Gallery, head, whitening
from slrzoo.runtime.onnx_file import is_plain_export, open_session
from slrzoo.runtime.reference import Reference, teaching_reference, unit
from tests.helpers import absolute_rows, landmarks, modules_imported_by, padded, rows, write_rows

SIGNS = [f"synthetic_{number}" for number in range(1, 5)]
NOTHING = Gallery([], [], np.zeros(0))


def one_each(root, signs=SIGNS):
    return {sign: [root / sign / "s1_1.npz"] for sign in signs}


def manifest(root, path, signs=SIGNS):
    return write_rows(
        path, [{"path": clips[0], "label": sign} for sign, clips in one_each(root, signs).items()]
    )


def answers(gallery, queries, reference=None, own=None):
    reference = Reference.from_dict(reference, queries.shape[1])
    own = np.ones((len(queries), 1)) if own is None else own
    given = {"embedding": queries.astype(np.float32), OWN_PROBABILITIES: own.astype(np.float32)}
    return open_session(head(gallery, reference).SerializeToString()).run(None, given)[0]


def test_one_example_teaches_a_sign_with_no_torch(cli, synthetic, tmp_path):
    command = "teach", "wlasl100", manifest(synthetic, tmp_path / "m.csv"), "--out", tmp_path / "a.onnx"
    assert not {"torch", "scipy", "sklearn", "matplotlib"} & modules_imported_by(*command, "--forget")
    others = [row for row in absolute_rows(synthetic) if row["signer"] != "s1"]
    said = cli("predict", tmp_path / "a.onnx", *(row["path"] for row in others), "--json").json
    assert np.mean([answer["label"] == row["label"] for answer, row in zip(said, others, strict=True)]) > 0.9
    assert slrzoo.load(tmp_path / "a.onnx").labels == SIGNS


def test_plain_onnx_runtime_gives_the_taught_signs(synthetic, tmp_path):
    base = slrzoo.load("wlasl100")
    base.licence = ["Some terms."]
    taught = base.teach(one_each(synthetic))
    taught.save(tmp_path / "a.onnx")
    onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    clips, lengths = padded([landmarks(clips[0]) for clips in one_each(synthetic).values()])
    (chances,) = session.run(["probabilities"], {"landmarks": clips, "lengths": lengths})
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    assert labels == base.labels + SIGNS and [labels[best] for best in chances.argmax(1)] == SIGNS
    np.testing.assert_allclose(chances.sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(chances, taught.probabilities(landmarks=clips, lengths=lengths), atol=1e-5)
    assert len(base.labels) == 100 and slrzoo.load(tmp_path / "a.onnx").licence == ["Some terms."]


def test_teaching_in_two_steps_equals_teaching_at_once(synthetic, tmp_path):
    base, query = slrzoo.load("wlasl100"), synthetic / "synthetic_3/s2_1.npz"
    base.teach(one_each(synthetic, SIGNS[:2])).save(tmp_path / "a.onnx")
    slrzoo.load(tmp_path / "a.onnx").teach(one_each(synthetic, SIGNS[1:])).save(tmp_path / "a.onnx")
    twice, once = (
        slrzoo.load(tmp_path / "a.onnx").predict(query),
        base.teach(one_each(synthetic)).predict(query),
    )
    assert twice.label == once.label and twice.confidence == pytest.approx(once.confidence, abs=2e-3)
    assert (
        slrzoo.load(tmp_path / "a.onnx").teach(one_each(synthetic, SIGNS[:2]), forget=True).labels
        == SIGNS[:2]
    )


def test_taught_signs_are_never_overwritten(cli, run, synthetic, tmp_path):
    first, second = (manifest(synthetic, tmp_path / f"{n}.csv", SIGNS[n : n + 2]) for n in (0, 2))
    for _ in range(2):
        cli("teach", "wlasl100", first, "--out", out := tmp_path / "a.onnx")
    before = out.read_bytes()
    for command in (["teach", "wlasl100", second], ["teach", out, second, "--forget"], ["export", run]):
        assert "found nowhere else" in cli.error(*command, "--out", out)
    assert out.read_bytes() == before and not is_plain_export(out)


def test_a_run_folder_learns_more_of_its_signs_and_records_the_clips(cli, run, synthetic, tmp_path):
    data = ["--data.test_signers", "[s2]"]
    assert "held out" in cli("teach", run, synthetic, *data, "--out", tmp_path / "a.onnx").err
    taught, dataset = slrzoo.load(tmp_path / "a.onnx"), SignData(str(synthetic), test_signers=["s2"]).dataset
    seen = Lineage.from_json(taught.fitted_on).fitted_on(dataset.identities(dataset.clips_in("train")))
    assert taught.labels == SIGNS and set(seen) == {"train"}
    assert taught.predict(synthetic / "synthetic_2/s2_1.npz").label == "synthetic_2"


def test_bad_examples_are_named(cli, synthetic, tmp_path):
    clip, model = landmarks(synthetic / "synthetic_1/s1_1.npz"), slrzoo.load("wlasl100")
    clip[:, HOLISTIC.indices(HOLISTIC.part("hands"))] = np.nan
    for examples, cause in [({"a": [clip]}, "no hand"), ({"a": []}, "no example"), ({" ": [clip]}, "empty")]:
        with pytest.raises(slrzoo.UserError, match=cause):
            model.teach(examples)
    with pytest.raises(slrzoo.UserError, match="two signs or more"):
        model.teach(one_each(synthetic, SIGNS[:1]), forget=True)
    np.save(tmp_path / "bare.npy", clip)
    listed = [*rows(manifest(synthetic, tmp_path / "m.csv")), {"path": "bare.npy", "label": "bare"}]
    notes = cli("teach", "wlasl100", write_rows(tmp_path / "m.csv", listed), "--out", tmp_path / "a.onnx").err
    assert "bare.npy: no hand" in notes and "bare" not in slrzoo.load(tmp_path / "a.onnx").labels


def clips_around(centres, signs, rng):
    return unit(centres[signs] + rng.normal(size=(len(signs), centres.shape[1])))


def test_a_rare_form_and_a_sign_with_one_example_hold_their_own():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(41, 64))
    # Signs 0 to 19 have one example and the others 30. Centre 40 is a second form of sign 39.
    forms = np.array([*range(20), *np.repeat(range(20, 40), 30), 40])
    labels = [str(min(form, 39)) for form in forms]
    gallery = NOTHING.with_examples(labels, clips_around(centres, forms, rng))
    truth = np.repeat(range(41), 40)
    right = answers(gallery, clips_around(centres, truth, rng)).argmax(1) == np.minimum(truth, 39)
    assert right[truth < 20].mean() > 0.85 and right[truth == 40].mean() > 0.5


def test_unknown_signs_are_unsure():
    rng = np.random.default_rng(0)
    centres, signs = 1.5 * rng.normal(size=(200, 96)), np.arange(200)
    gallery = NOTHING.with_examples(list("abcdefghij"), clips_around(centres, signs[:10], rng))
    confidence = answers(gallery, clips_around(centres, signs, rng)).max(1)
    assert (confidence[:10] > 0.7).mean() > 0.8 and (confidence[10:] > 0.7).mean() < 0.03


def test_old_signs_keep_their_clips_beside_lookalikes():
    rng = np.random.default_rng(0)
    centres, old = 1.5 * rng.normal(size=(10, 64)), np.repeat(range(10), 100)
    own = np.eye(10)[old] * 0.6 + 0.04
    reference = teaching_reference(clips_around(centres, old, rng), own, old)
    lookalikes = clips_around(centres + rng.normal(size=centres.shape), np.arange(10), rng)
    gallery = Gallery(list("0123456789"), [], np.zeros(0)).with_examples(list("abcdefghij"), lookalikes)
    assert (answers(gallery, clips_around(centres, old, rng), reference, own).argmax(1) == old).mean() >= 0.99
    assert (answers(gallery, lookalikes, reference, own[::100]).argmax(1) == np.arange(10, 20)).all()


def test_whitening_inverts_the_covariance():
    others = np.random.default_rng(0).normal(size=(50, 8)) * np.arange(1, 9)
    down, up = whitening(others, np.zeros((1, 8)), 0, 1)
    matrix, scatter = np.eye(8) + down @ up, others.T @ others
    np.testing.assert_allclose(
        np.linalg.inv(matrix @ matrix), np.eye(8) + 16 * scatter / scatter.trace(), atol=1e-6
    )
