import pytest

from slrzoo import UserError
from slrzoo.layouts import BUILTIN, get_layout


def test_sizes_and_positions_are_the_trackers_own():
    sizes = {name: len(layout) for name, layout in BUILTIN.items()}
    assert sizes == {
        "holistic": 543,
        "hands": 42,
        "hand": 21,
        "coco_wholebody": 133,
        "kinect_v1": 20,
        "kinect_v2": 25,
        "openpose": 137,
        "openpose_body": 25,
    }
    shoulders = {name: layout.indices(layout.shoulders) for name, layout in BUILTIN.items()}
    assert shoulders["holistic"] == [11, 12]
    assert shoulders["kinect_v1"] == shoulders["kinect_v2"] == [4, 8]
    assert shoulders["openpose"] == [5, 2]
    assert BUILTIN["holistic"].indices(["left_hand_wrist", "right_hand_index_finger_tip"]) == [501, 530]
    assert BUILTIN["kinect_v2"].indices(["spine_shoulder", "right_thumb"]) == [20, 24]


@pytest.mark.parametrize("layout", BUILTIN.values(), ids=str)
def test_builtin_layouts_are_symmetric_and_survive_storing(layout):
    bones = {frozenset(bone) for bone in layout.bones}
    assert {frozenset(layout.mirrored[name] for name in bone) for bone in bones} == bones
    assert {layout.mirrored[name] for name in layout.key_points} == set(layout.key_points)
    assert get_layout(layout.to_dict()) == layout


def test_only_named_subsets_with_hands_and_shoulders_map():
    holistic, hands = BUILTIN["holistic"], BUILTIN["hands"]
    assert hands.positions_in(holistic) == list(range(501, 543))
    assert holistic.positions_in(hands) is None
    assert BUILTIN["kinect_v1"].positions_in(BUILTIN["kinect_v2"]) is None
    positions = holistic.positions_in(holistic.subset([*holistic.shoulders, *hands.points]))
    assert positions[10:14] == [-1, 0, 1, -1]


@pytest.mark.parametrize(
    ("name", "shoulder", "lips"), [("openpose", 5, 25 + 48), ("coco_wholebody", 5, 23 + 48)]
)
def test_other_trackers_map_onto_holistic_by_the_points_they_share(name, shoulder, lips):
    holistic, theirs = BUILTIN["holistic"], BUILTIN[name]
    found = dict(zip(holistic.points, holistic.positions_in(theirs), strict=True))
    assert (found["left_shoulder"], found["right_hand_pinky_tip"]) == (shoulder, len(theirs) - 1)
    # Their face_10 is on the jaw, and MediaPipe's on the forehead.
    assert (found["face_61"], found["face_0"], found["face_10"]) == (lips, lips + 3, -1)
    assert theirs.positions_in(holistic) is None
    assert holistic.positions_in(BUILTIN["openpose_body"]) is None


def test_a_partial_layout_takes_any_picture_with_a_hand():
    partial = get_layout(BUILTIN["holistic"].to_dict() | {"partial": True})
    assert partial.positions_in(BUILTIN["hand"])[521:] == [-1, *range(21)]
    assert get_layout(partial.to_dict()).partial
    assert not any(partial.positions_in(BUILTIN[name]) for name in ("kinect_v2", "openpose_body"))


def test_mediapipes_parts_in_a_stated_order():
    layout = get_layout("right_hand+pose+left_hand")
    assert layout.indices(["right_hand_wrist", "nose", "left_hand_wrist"]) == [0, 21, 54]


def test_yaml_names_stay_text(tmp_path):
    (tmp_path / "glove.yaml").write_text("points: [1, 02, no]\nbones: [[1, 02]]\npairs: [[02, no]]\nup: y\n")
    layout = get_layout(tmp_path / "glove.yaml")
    assert (layout.name, layout.points, layout.mirrored["no"]) == ("glove", ("1", "02", "no"), "02")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("points: [a, a]", "Repeated: a"),
        ("points: [a, b]\nbones: [[a, c]]", "point 'c'"),
        ("points: [a]\nbone: []", "Did you mean 'bones'"),
        ("points: [a, b]\nshoulders: [a]", "two points"),
        ("points: abc", "list of point names"),
        ("bones: []", "needs `points`"),
        ("points: [a", "not valid YAML"),
    ],
)
def test_a_bad_layout_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(UserError, match=f"(?s)bad.yaml.*{cause}"):
        get_layout(tmp_path / "bad.yaml")
