import numpy as np
import pytest
import torch

from slrzoo.datasets import Corpus
from slrzoo.models import Recurrent
from slrzoo.models.loose_spans import loose_spans


def test_spans_overlap_their_sign_or_none_and_take_no_held_out_frame(tmp_path):
    landmarks = np.random.default_rng(0).random((200, 20, 3))
    landmarks[:, 0, 0] = np.arange(200)  # so that a span tells its frames
    np.savez(tmp_path / "talk.npz", landmarks=landmarks, times=np.arange(200) / 20)
    splits = ["train"] * 4 + ["test", "val"] + ["train"] * 4
    cuts = [f"talk.npz,{'ab'[n % 2]},{split},{n + 0.1},{n + 0.9}\n" for n, split in enumerate(splits)]
    (tmp_path / "manifest.csv").write_text("path,label,split,start,end\n" + "".join(cuts))
    spans = [(label, set(clip[:, 0, 0].round())) for label, clip in loose_spans(Corpus(tmp_path).open())]
    signs = [set(range(20 * n + 2, 20 * n + 18)) for n in range(10)]
    for label, frames in spans:
        overlaps = [len(frames & sign) / len(frames | sign) for sign in signs]
        assert overlaps[4] == overlaps[5] == 0
        assert max(overlaps) < 0.45 if label is None else max(overlaps) > 0.6
        assert label in (None, "ab"[np.argmax(overlaps) % 2])
    assert {label for label, _ in spans} == {"a", "b", None}


def test_whole_clips_give_no_spans(synthetic):
    assert not list(loose_spans(Corpus(synthetic).open()))


def test_no_sign_asks_for_equal_probabilities():
    model = Recurrent(labels="abcd", layout="hands")
    logits = torch.tensor([[0.0, 0, 0, 0], [3, 0, 0, 0]])
    even, sure = (model.loss(row[None], torch.tensor([-1])) for row in logits)
    assert even == pytest.approx(np.log(4)) and sure == pytest.approx(np.log(np.exp(3) + 3) - 0.75)
