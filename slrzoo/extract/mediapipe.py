"""The `mediapipe` engine: the Tasks HolisticLandmarker, a frame at a time. It runs in worker processes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from slrzoo.errors import ClipError, UserError, blaming
from slrzoo.extract.recipes import HOLISTIC_BUNDLE, LandmarkRecipe, Plan
from slrzoo.io.clip import Clip, Source
from slrzoo.io.video import Frame, read_frames
from slrzoo.layouts import HOLISTIC
from slrzoo.workers import Executor

_PARTS = {
    "pose_landmarks": "body",
    "face_landmarks": "face",
    "left_hand_landmarks": "left_hand",
    "right_hand_landmarks": "right_hand",
}
_PLACES = {field: HOLISTIC.indices(HOLISTIC.parts[part]) for field, part in _PARTS.items()}


class Tracker:
    """Follows one signer through one clip."""

    def __init__(self, landmarker: Any) -> None:
        self.landmarker = landmarker

    def track(self, frames: Iterable[Frame]) -> Clip:
        """Landmarks in frame heights on every axis, so that portrait and landscape agree."""
        import mediapipe

        rows, times, stamp = [], [], -1
        for frame in frames:
            stamp = max(round(frame.time * 1000), stamp + 1)  # it refuses a repeated millisecond
            result = self.landmarker.detect_for_video(
                mediapipe.Image(mediapipe.ImageFormat.SRGB, frame.pixels), stamp
            )
            row = np.full((len(HOLISTIC), 4), np.nan, np.float32)
            for field, places in _PLACES.items():
                if found := getattr(result, field)[: len(places)]:  # the face ends with ten iris points
                    row[places, :3] = [(point.x, point.y, point.z) for point in found]
                    if field == "pose_landmarks":
                        row[places, 3] = [point.visibility for point in found]
            rows.append(row)
            times.append(frame.time)
        values, aspect = np.stack(rows), frame.size[0] / frame.size[1]
        # MediaPipe gives x and z as fractions of the width, and y of the height.
        landmarks = values[..., :3] * np.array([aspect, 1, aspect], np.float32)
        return Clip(landmarks, HOLISTIC, np.array(times), values[..., 3], frame.size)


@contextmanager
def _start(weights: Path) -> Iterator[Tracker]:
    """A new tracker. The landmarker keeps state that even a blank frame does not clear, so none is reused."""
    try:
        from mediapipe.tasks.python import BaseOptions, vision

        options = vision.HolisticLandmarkerOptions(BaseOptions(str(weights)), vision.RunningMode.VIDEO)
        landmarker = vision.HolisticLandmarker.create_from_options(options)
    except (ImportError, OSError) as error:
        raise UserError(
            f"MediaPipe cannot be loaded: {error}. On Debian or Ubuntu, install its system libraries with: "
            "apt-get install libegl1 libgles2 libgl1 libglib2.0-0"
        ) from None
    except (RuntimeError, ValueError) as error:
        raise UserError(
            f"MediaPipe refused the model bundle ({error}). "
            "SLRZOO_HOLISTIC_MODEL must name a holistic_landmarker.task."
        ) from None
    with landmarker:
        yield Tracker(landmarker)


def chosen_weights() -> str:
    return HOLISTIC_BUNDLE.chosen_hash()


def plan(recipe: LandmarkRecipe, clips: int, executor: Executor) -> Plan:
    return Plan(HOLISTIC_BUNDLE.fetch(recipe["weights"]).absolute(), executor)


def extract(
    sources: Sequence[Source], recipe: LandmarkRecipe, weights: Path, device: str
) -> Iterator[tuple[int, Clip | ClipError]]:
    for number, source in enumerate(sources):
        outcome: Clip | ClipError
        with _start(weights) as tracker:
            try:
                with blaming(source.path):
                    outcome = tracker.track(read_frames(source, recipe["max_side"]))
            except ClipError as error:
                outcome = error
        yield number, outcome
