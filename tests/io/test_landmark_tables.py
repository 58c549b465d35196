"""Tables of landmarks, however their columns are named and their rows laid out."""

import re

import numpy as np
import pandas as pd
import pytest

from slrzoo.errors import ClipError
from slrzoo.io.clip import Source
from slrzoo.io.discovery import clips_at
from slrzoo.io.landmarks import read_landmarks
from slrzoo.layouts import BUILTIN, HOLISTIC
from tests.io.signers import PARTS, signer

TRUTH = signer(frames=5).astype(np.float32)
HAND = TRUTH[:, PARTS["right_hand"]]


def read(tmp_path, table, ending="csv", **options):
    path = tmp_path / f"a.{ending}"
    table.to_parquet(path) if ending == "parquet" else table.to_csv(path, **{"index": False} | options)
    return read_landmarks(Source(path))


def one_hand(pattern="x{n}", first=0):
    names = [pattern.replace("x", axis).format(n=n + first) for n in range(21) for axis in "xyz"]
    return pd.DataFrame(HAND.reshape(5, -1), columns=names)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("pattern", "first"),
    [
        ("{axis}_{part}_{n}", 0),
        ("{part}_{axis}{n}", 1),
        ("{short}.{n:03}.{AXIS}", 0),
        ("{part}_landmark_{n}_{axis}", 0),
    ],
)
def test_columns_match_whichever_way_round(tmp_path, ending, pattern, first):
    short = {"left_hand": "LH", "right_hand": "RH"}
    columns = {
        pattern.format(axis=axis, AXIS=axis.upper(), part=part, short=short.get(part, part), n=n): TRUTH[
            :, point, at
        ]
        for at, axis in enumerate("xyz")
        for part in sorted(PARTS)
        for n, point in enumerate(PARTS[part], first)
    }
    extra = {"video_id": "v1", "row_id": range(5), "label": "yes", "hand_score": 0.9, "box_x": 1, "box_y": 2}
    clip = read(tmp_path, pd.DataFrame(extra | columns), ending)
    assert clip.layout == HOLISTIC
    np.testing.assert_equal(clip.landmarks, TRUTH)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (one_hand(), {}),
        (one_hand("landmark_x_{n}", 1).sort_index(axis=1), {"index": True}),
        (one_hand().set_axis(range(63), axis=1), {}),
        (one_hand().set_axis(range(63), axis=1), {"index": True}),
        (one_hand().set_axis([f"f{n}" for n in range(63)], axis=1).assign(id=7, note="a"), {}),
        (one_hand(), {"header": False, "index": True}),
        (one_hand().assign(label="yes"), {"header": False}),
        (one_hand(), {"header": False, "sep": ";", "decimal": ","}),
        (
            one_hand().set_axis(
                [f"{p[11:].upper()}_{a}" for p in BUILTIN["hand"].points for a in "xyz"], axis=1
            ),
            {},
        ),
    ],
)
def test_one_hand(tmp_path, table, options):
    clip = read(tmp_path, table, **options)
    assert clip.layout.name == "hand"
    np.testing.assert_equal(clip.landmarks, HAND)


@pytest.mark.parametrize(
    ("column", "numbers"),
    [
        ("frame", [0, 0, 1, 1, 2]),
        ("frame", [3] * 5),
        ("frame", [0, 1, 2, 0, 1]),
        ("time", [0, 0, 0.1, 0.1, 0.2]),
    ],
)
def test_repeated_numbers_drop_no_frame(tmp_path, column, numbers):
    np.testing.assert_equal(read(tmp_path, one_hand().assign(**{column: numbers})).landmarks, HAND)


@pytest.mark.parametrize("column", ["time", "timestamp_ms"])
def test_times_in_milliseconds(tmp_path, column):
    assert read(tmp_path, one_hand().assign(**{column: range(0, 200, 40)})).frame_seconds == pytest.approx(
        0.04
    )


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_row_a_point_with_a_repeated_frame_and_an_absent_hand(tmp_path, ending):
    rows = [
        (frame // 2, part, n, *TRUTH[frame, point])
        for frame in range(5)
        for part in ("right_hand", "pose")
        for n, point in enumerate(PARTS[part])
    ]
    clip = read(tmp_path, pd.DataFrame(rows, columns=["frame", "type", "landmark_index", *"xyz"]), ending)
    np.testing.assert_equal(clip.landmarks[:, PARTS["right_hand"]], HAND)
    assert clip.layout == HOLISTIC
    assert clip.present.sum() == 5 * (33 + 21)


def test_bare_numbers_as_people_save_them(tmp_path):
    path, lines = tmp_path / "a.csv", one_hand().to_csv(index=False, header=False).splitlines()
    for text in (",\n".join([*lines, ""]), "\n".join(["Take one" + "," * 62, "Room 2, May", *lines])):
        path.write_text(text)
        np.testing.assert_equal(read_landmarks(Source(path)).landmarks, HAND)
    for text in ("\n".join(["#DIV/0!" + lines[0], *lines]), re.sub(r"-([\d.]+)", r"(\1)", "\n".join(lines))):
        path.write_text(text)
        with pytest.raises(ClipError, match=r"line 1, column #\d: .* is not a number"):
            read_landmarks(Source(path))


def test_a_row_a_hand(tmp_path):
    table = one_hand().assign(frame=[0, 0, 1, 2, 2], handedness=["Right", "Left", "Right", "Left", "Right"])
    hands = read(tmp_path, table).landmarks.reshape(3, 2, 21, 3)
    np.testing.assert_equal(hands[:, 1], HAND[[0, 2, 4]])
    np.testing.assert_equal(hands[:, 0], [HAND[1], HAND[1] * np.nan, HAND[3]])


def test_several_sequences_are_not_run_together(tmp_path):
    with pytest.raises(ClipError, match="holds 2 clips"):
        read(tmp_path, one_hand().assign(sequence_id=[8, 8, 8, 9, 9]), "parquet")
    np.testing.assert_equal(read_landmarks(Source(tmp_path / "a.parquet#1")).landmarks, HAND[3:])


def test_a_folder_gives_its_tables_of_landmarks_and_no_others(tmp_path):
    for ending in ("csv", "parquet"):
        read(tmp_path, one_hand(), ending)
    (tmp_path / "list.csv").write_text("path,label\na.csv,yes\n")
    assert [path.name for path in clips_at(tmp_path)] == ["a.csv", "a.parquet"]
