import cv2
import numpy as np
import pytest

from slrzoo.extract.hand_shape import HandAnalyser
from slrzoo.extract.hand_shape.fingertips import fingertips, outlines
from slrzoo.extract.hand_shape.kinematics import Kinematics
from slrzoo.extract.hand_shape.occlusion import visible
from slrzoo.extract.hand_shape.segmentation import SignerSkin, largest_components, skin_mask
from slrzoo.extract.hand_shape.shape import shape_values
from slrzoo.extract.hand_shape.tracking import Slots, agreeing
from slrzoo.io.clip import Clip
from slrzoo.layouts import HOLISTIC
from slrzoo.layouts.hand_columns import COLUMNS, DETECTORS, SHAPES

SKIN = (200, 150, 120)


def figure():
    return np.zeros((400, 400), np.uint8)


def values(mask):
    return dict(zip(SHAPES, shape_values(mask, outlines(mask)), strict=True))


def test_the_columns():
    assert len(set(COLUMNS)) == len(COLUMNS) == 6454


def test_a_disc():
    # A disc's pixels lie a third of its radius from its edge, and its tangents run every way alike.
    # The upper half of the angle bins has its mean at 130 degrees, and overlapping Gaussians fall short.
    expected = [1, 1, np.pi / 4, 150 / 3 / 400, np.radians(130), np.log2(18)]
    np.testing.assert_allclose(
        list(values(cv2.circle(figure(), (200, 190), 150, 1, -1)).values()), expected, rtol=0.05
    )


def test_a_rectangle():
    found = values(cv2.rectangle(figure(), (50, 100), (350, 200), 1, -1))
    assert found["horizontal_symmetry"] == found["vertical_symmetry"] == found["compactness"] == 1
    assert found["convexity"] * 400 == pytest.approx(100 / 4 - 100**2 / (12 * 300), rel=0.03)
    assert found["smoothness"] == pytest.approx(np.pi / 2, abs=0.15)
    # Three quarters of the outline run one way and a quarter the other, and the corners add a little.
    assert 0.811 < found["uniqueness"] < 1.25


def test_a_triangle_is_symmetric_one_way():
    found = values(cv2.fillPoly(figure(), [np.array([[200, 50], [50, 350], [350, 350]])], 1))
    np.testing.assert_allclose([found[name] for name in SHAPES[:3]], [1, 0.5, 0.5], atol=0.01)


def test_a_stars_tips():
    turns = 0.3 + np.arange(10) * np.pi / 5
    corners = (200 + np.tile([170, 60], 5)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])).round()
    tips, _ = fingertips(outlines(cv2.fillPoly(figure(), [corners.astype(np.int32)], 1)))
    assert len(tips) == 5 and np.linalg.norm(tips[:, None] - corners[::2], axis=2).min(0).max() < 2


def test_kinematics_by_hand():
    kinematics, found = Kinematics(1, unit=10, seconds=0.5), []
    for x, angle, continued in [(10, 6.2, False), (20, 0.1, True), (50, 0.4, True), (90, 1, False)]:
        found.append(kinematics(Slots(np.array([[x, 7.0]]), np.array([angle]), np.array([continued])))[0])
    spin = (0.1 + 2 * np.pi - 6.2) / 0.5
    expected = [[0] * 8, [1, 0, 2, 0, 0, 0, spin, 0], [4, 0, 6, 0, 8, 0, 0.6, (0.6 - spin) / 0.5], [0] * 8]
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_point_that_was_not_matched_still_has_its_place():
    kinematics = Kinematics(2, unit=10, seconds=0.5, origin=np.array([30.0, 7.0]))
    slots = Slots(np.array([[10, 12.0], [np.nan] * 2]), np.array([1, np.nan]), np.zeros(2, bool))
    assert kinematics(slots).tolist() == [[-2, 0.5, *[0] * 6], [0] * 8]


def analysed(frames, segmentation="skin", landmarks=None, occlusion=0.0):
    landmarks = np.full((len(frames), 543, 3), np.nan) if landmarks is None else landmarks
    clip = Clip(landmarks, HOLISTIC, np.arange(len(frames)) / 10)
    analyser = HandAnalyser(clip, len(frames[0]), {"segmentation": segmentation, "occlusion": occlusion})
    return [analyser(pixels, points) for pixels, points in zip(frames, clip.landmarks, strict=True)]


def patch(shift, degrees, scale=1):
    """A textured, skin-coloured oblong about (200, 240), moved and turned clockwise."""
    shade = cv2.resize(
        np.random.default_rng(0).uniform(-70, 50, (14, 22)), (220, 140), interpolation=cv2.INTER_CUBIC
    )
    image = np.zeros((480, 640, 3), np.uint8)
    image[170:310, 90:310] = (shade[..., None] + SKIN).clip(0, 255)
    matrix = cv2.getRotationMatrix2D((199.5, 239.5), -degrees, 1) + np.column_stack([np.zeros((2, 2)), shift])
    return cv2.warpAffine(image, scale * matrix, (640 * scale, 480 * scale))


def tracked(analysis, name):
    motions = analysis.values[
        [COLUMNS.index(f"{name}_{slot}_dx") + n for slot in range(200) for n in range(8)]
    ]
    return motions.reshape(200, 8).astype(float)[analysis.tracks[name].continued]


@pytest.mark.parametrize("scale", [1, 2])
def test_a_moved_patch_at_any_resolution(scale):
    last = analysed([patch(shift, 0, scale) for shift in [(0, 0), (24, -12), (72, -36)]])[-1]
    # In frame heights and seconds: the region follows the patch, so its own coordinates would show nothing.
    expected = [0.15, -0.075, 1, -0.5, 5, -2.5, 0, 0]
    for name in DETECTORS:
        points = tracked(last, name)
        assert len(points) > 10
        np.testing.assert_allclose(np.median(points, 0), expected, atol=0.02)
    np.testing.assert_allclose(last.values[COLUMNS.index("centroid_dx") :][:8], expected, atol=0.02)


def test_a_turned_patch():
    last = analysed([patch((0, 0), degrees) for degrees in (0, 6, 18)])[-1]
    for name in DETECTORS:
        points, places = tracked(last, name), last.tracks[name].positions[last.tracks[name].continued]
        assert np.median(points[:, 6]) == pytest.approx(np.radians(120), rel=0.15)
        before = cv2.transform(places[None], cv2.getRotationMatrix2D((199.5, 239.5), 12, 1))[0]
        assert np.median(np.abs(points[:, 2:4] - (places - before) / 480 * 10)) < 0.02
    np.testing.assert_allclose(
        last.values[COLUMNS.index("centroid_angular_velocity") :][:2], np.radians([120, 600]), rtol=0.05
    )


def test_ransac_keeps_both_hands_and_drops_strays():
    before = np.random.default_rng(0).uniform(0, 300, (50, 2))
    steps = np.vstack([np.tile([20, 0], (25, 1)), np.tile([-30, 25], (20, 1)), before[:5] + 90])
    assert agreeing(before, before + steps, 2).tolist() == [True] * 45 + [False] * 5


def test_only_diverging_flow_is_dropped():
    flow = np.zeros((60, 60, 2), np.float32)
    flow[..., 0] = np.clip(np.arange(60) - 20, 0, 15)
    seen = visible(flow, 0.4)
    assert not seen[:, 25:31].any() and seen[:, :20].all() and seen[:, 36:].all()
    assert visible(np.full((60, 60, 2), 3, np.float32), 0.4).all()


@pytest.mark.parametrize(("side", "kept"), [(38, 0), (39, 39 * 39)])
def test_the_papers_smallest_component(side, kept):
    mask = np.zeros((1080, 1920), np.uint8)
    mask[:side, :side] = 1
    assert largest_components(mask).sum() == kept


def hands(*centres, colour=SKIN, wall=(20, 90, 60)):
    """A frame with a disc for each hand, and landmarks inside them."""
    pixels, landmarks = np.full((240, 320, 3), wall, np.uint8), np.full((543, 3), np.nan)
    for centre, names in zip(centres, HOLISTIC.hands, strict=False):
        cv2.circle(pixels, centre, 25, colour, -1)
        turns = np.linspace(0, 2 * np.pi, 21)
        rim = centre + 22 * np.column_stack([np.cos(turns), np.sin(turns)])
        landmarks[HOLISTIC.indices(names)] = np.pad(rim / 240, ((0, 0), (0, 1)))
    return pixels, landmarks


def test_the_signers_own_colours_find_dark_skin_on_a_wooden_wall():
    pixels, landmarks = hands((100, 120), colour=(45, 38, 42), wall=(190, 140, 105))
    truth, points = pixels[..., 0] == 45, landmarks[:, :2] * 240

    def overlap(mask):
        return (truth & (mask > 0)).sum() / (truth | (mask > 0)).sum()

    assert (
        overlap(SignerSkin(HOLISTIC)(pixels, points)) > 0.95
        and overlap(skin_mask(pixels, points, HOLISTIC)) == 0
    )


@pytest.mark.parametrize("segmentation", ["landmarks", "skin", "none"])
def test_awkward_frames_give_finite_values(segmentation):
    black = np.zeros((240, 320, 3), np.uint8), np.full((543, 3), np.nan)
    scenes = [
        black,
        hands(),
        hands((100, 120)),
        hands((100, 120), (140, 120)),
        hands((5, 5), (310, 230)),
        black,
    ]
    for chosen in [scenes, *([scene] for scene in scenes[:3])]:
        frames, landmarks = zip(*chosen, strict=True)
        for analysis, points in zip(
            analysed(frames, segmentation, np.array(landmarks), 0.4), landmarks, strict=True
        ):
            assert analysis.values.shape == (6454,) and np.isfinite(analysis.values).all()
            assert segmentation == "none" or analysis.values.any() == np.isfinite(points).any()
