"""Files from public projects, as their owners keep them."""

import pytest

import slrzoo
from slrzoo import UserError
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.io.aspect import turn_of
from slrzoo.io.clip import Source
from slrzoo.io.clip_table import list_clips, sources
from slrzoo.layouts import Layout


@pytest.fixture
def cases(real_data):
    return real_data / "cases"


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("face_first_1662/bed.npy", "bed"),
        ("fingerspelling_columns/accident.csv", "accident"),
        ("fingerspelling_columns/refused.parquet", "africa"),
    ],
)
def test_labels(cases, path, label):
    assert slrzoo.load("wlasl100").predict(cases / path).label == label


@pytest.mark.parametrize(
    ("path", "frames", "layout"),
    [
        ("flat_arrays/no/0.npy", 30, "hand"),
        ("xy_csv/yes.csv", 20, "hand without depth"),
        ("one_table_dataset/keypoint.csv#23", 1, "hand without depth"),
        ("coco_wholebody/SOUP.pose", 41, "coco_wholebody"),
    ],
)
def test_skeletons(cases, path, frames, layout):
    clip = LandmarkReader().read(Source(cases / path))
    assert (len(clip.landmarks), clip.layout.name) == (frames, layout)
    assert clip.present[:, -21:].all()


@pytest.mark.parametrize(
    ("root", "clips", "labels"),
    [
        ("stills_in_splits", 27, ["1", "2", "5"]),
        ("one_table_dataset", 24, ["0", "1", "2", "3"]),
        ("ms_manifest/index.csv", 4, ["Kleine", "Kinder", "Essen", "Pizza"]),
    ],
)
def test_datasets(cases, root, clips, labels):
    listed = list_clips(cases / root)
    assert (len(listed), listed["label"].unique().tolist()) == (clips, labels)
    assert listed["end"].isna().all()


def test_a_stack_needs_its_layout_and_milliseconds_are_named(cases):
    listed = list_clips(root := cases / "stacked_xy")
    reader = LandmarkReader(Layout("mine", tuple(map(str, range(25)))))
    assert [clip.landmarks.shape for clip in reader.read_all(sources(root, listed))] == [(30, 25, 3)] * 9
    assert listed["label"][0] == "BOY"
    with pytest.raises(UserError, match="milliseconds"):
        list_clips(cases / "ms_manifest/ms.csv")


def test_a_signer_on_their_side(cases):
    source = Source(cases / "sideways_pose/real.pose")
    assert turn_of(LandmarkReader().read(source)) is not None
    clip = LandmarkReader(aspect="auto").read(source)
    nose, left, right = clip.landmarks[3, clip.layout.indices(["nose", *clip.layout.shoulders])]
    assert nose[1] < min(left[1], right[1]) and right[0] < nose[0] < left[0]
