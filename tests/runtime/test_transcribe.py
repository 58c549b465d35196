import av
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slrzoo
from slrzoo.evaluation.word_errors import edit_distance, word_errors
from slrzoo.io.elan import list_elan
from slrzoo.runtime.decoder import Decoder, IsolatedScores, SentenceScores, Sign
from slrzoo.runtime.live import Live
from slrzoo.runtime.sequences import Sequences, sequence_statistics
from slrzoo.runtime.spans import Boundary, Span
from tests.helpers import landmarks, modules_imported_by, rows, write_rows

ORDER = ["synthetic_1", "synthetic_3", "synthetic_2", "synthetic_4", "synthetic_1"]


@pytest.fixture(scope="module")
def sentence(synthetic, tmp_path_factory):
    """Five signs of 20 frames with no rest between, at 25 frames a second."""
    parts = [landmarks(synthetic / sign / "s1_1.npz") for sign in ORDER]
    frames = np.concatenate([p[(np.linspace(0.25, 0.75, 20) * len(p)).astype(int)] for p in parts])
    path = tmp_path_factory.mktemp("sentence") / "sentence.npz"
    np.savez(path, landmarks=frames, times=np.arange(len(frames)) / 25)
    return path


def test_signs_with_no_rest_between_are_found_as_live_finds_them(cli, exported, sentence):
    found = cli("transcribe", exported, sentence, "--json").json
    assert [sign["label"] for sign in found] == ORDER
    assert [(sign["start"] + sign["end"]) // 1.6 for sign in found] == [0, 1, 2, 3, 4]
    assert [sign["label"] for sign in cli("live", exported, "--source", sentence, "--json").json] == ORDER
    assert not {"torch", "scipy"} & modules_imported_by("transcribe", exported, sentence)


def test_live_gives_each_sign_within_a_second(exported, sentence):
    live, delays = Live(slrzoo.load(exported)), []
    for number, points in enumerate(landmarks(sentence)):
        delays += [number / 25 - sign.end for sign in [live.add_landmarks(points, number / 25)] if sign]
    assert len(delays) >= 3 and max(delays) < 1


def test_a_recording_longer_than_a_clip_may_be(exported, sentence, tmp_path):
    said = landmarks(sentence).astype(np.float16)
    frames = np.full((5200, *said.shape[1:]), np.nan, np.float16)
    frames[480:580] = frames[5080:5180] = said
    np.savez(tmp_path / "long.npz", landmarks=frames, times=np.arange(5200) / 25)
    signs = slrzoo.load(exported).transcribe(tmp_path / "long.npz")
    assert [sign.label for sign in signs] == 2 * ORDER and signs[5].start == pytest.approx(203.2, abs=0.3)


def test_search_ranks_the_places_of_a_sign(cli, exported, sentence, synthetic):
    for option in (["--label", "synthetic_1"], ["--like", synthetic / "synthetic_1/s2_1.npz"]):
        places = cli("transcribe", exported, sentence, *option, "--top", 3, "--json").json
        assert {(place["start"] + place["end"]) // 1.6 for place in places[:2]} == {0, 4}
        assert places[0]["confidence"] >= places[1]["confidence"] > places[2]["confidence"]
    assert "Did you mean" in cli.error("transcribe", exported, sentence, "--label", "synthetic")


def test_every_format_holds_the_same_signs_and_edits_are_kept(cli, exported, sentence, tmp_path):
    def written(path):
        return cli("transcribe", exported, sentence, "--json", "--out", path).json

    eaf = sentence.parent / "a.eaf"
    wanted = [(sign["label"], sign["start"], sign["end"]) for sign in written(eaf)]
    assert list(list_elan(eaf, "slrzoo")[["label", "start", "end"]].itertuples(index=False)) == wanted
    written(tmp_path / "a.csv")
    assert [(r["label"], float(r["start"]), float(r["end"])) for r in rows(tmp_path / "a.csv")] == wanted
    for name in ("a.srt", "a.vtt"):
        written(tmp_path / name)
        with av.open(str(tmp_path / name)) as file:
            cues = [
                (bytes(p).decode(), p.pts / 1000, (p.pts + p.duration) / 1000) for p in file.demux() if p.size
            ]
        assert cues == wanted
    written(eaf)
    eaf.write_text(edited := eaf.read_text().replace("synthetic_3", "corrected"))
    assert "found nowhere else" in cli.error("transcribe", exported, sentence, "--out", eaf)
    assert eaf.read_text() == edited


def test_a_taught_model_transcribes(sentence, synthetic):
    examples = {sign: list((synthetic / sign).glob("s[12]_*.npz")) for sign in sorted(set(ORDER))}
    signs = slrzoo.load("wlasl100").teach(examples, forget=True).transcribe(sentence)
    assert edit_distance(ORDER, [sign.label for sign in signs]) <= 1


def test_test_scores_whole_recordings(cli, run, sentence, tmp_path):
    cuts = [
        {"path": sentence, "label": label, "start": 0.8 * n, "end": 0.8 * n + 0.8}
        for n, label in enumerate([*ORDER[:4], "synthetic_2"])
    ]
    scores = cli("test", run, "--data.root", write_rows(tmp_path / "m.csv", cuts), "--json").json[0]
    assert scores["test"]["recordings"]["word_error_rate"] == 1 / 5


def decoded(scores, cells, spans):
    """`spans` maps (first cell, cell after the last) to candidates."""
    decoder, step, found = Decoder(scores, 99), scores.grid.step, []
    for number in range(cells):
        own = {(a, b): candidates for (a, b), candidates in spans.items() if b == number + 1}
        ending = [Span(slice(a, b), a - 1, a * step, b * step, (b - a) * step, 0) for a, b in own]
        found += decoder.add(Boundary(number, number * step, ending, number == cells - 1), own.values())
    return found


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(3, 6), st.floats(0.5, 1)), max_size=8))
def test_the_decoder_finds_what_trying_every_choice_finds(drawn):
    scores = IsolatedScores(0.5)
    spans = {(a, a + cells): [(sign, chance)] for sign, (a, cells, chance) in enumerate(drawn)}
    gains = {
        own[0][0]: scores.span(Span(None, 0, 0, 0, (b - a) * 0.16, 0), *own[0])
        for (a, b), own in spans.items()
    }

    def best(after):
        return max([0, *(gains[own[0][0]] + best(b) for (a, b), own in spans.items() if a >= after)])

    assert sum(gains[found.sign] for found in decoded(scores, 20, spans)) == pytest.approx(best(0))


def test_word_order_settles_a_doubt():
    said = [
        (f"{n}.npz", label, 0.3 * i, 0.3 * i + 0.3)
        for n in range(20)
        for i, label in enumerate(["ab", "dc"][n % 2])
    ]
    cuts = pd.DataFrame(said, columns=["path", "label", "start", "end"])
    scores = SentenceScores(0.01, Sequences(sequence_statistics(cuts), list("abcd")))
    spans = {(0, 5): [(0, 0.9)], (5, 10): [(1, 0.45), (2, 0.55)]}
    assert [found.sign for found in decoded(scores, 10, spans)] == [0, 1]
    assert sequence_statistics(cuts.assign(path=range(40))) is None


def test_word_errors_by_hand():
    for truth, said, errors in [("kitten", "sitting", 3), ("", "ab", 2), ("abc", "", 3)]:
        assert edit_distance(list(truth), list(said)) == errors

    def signs(labels):
        return [Sign(label, n, n + 1, 1) for n, label in enumerate(labels)]

    scores = word_errors([(signs("abcd"), signs("abcd")), (signs("abcd"), signs("axc"))] * 50)
    # Half the recordings have the rate 0 and half 0.5, so the standard error is 0.25 / sqrt(100).
    assert scores["word_error_rate"] == 0.25 and scores["interval"] == pytest.approx([0.2, 0.3], abs=0.008)
    assert word_errors([(signs("ab"), [])])["interval"] is None
