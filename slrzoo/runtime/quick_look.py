"""Answer from a few frames of a video where they leave no doubt, and from a closer look where they do.

Tracking costs far more than the model does, and most signs are plain from a third of their frames.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from slrzoo.errors import ClipError
from slrzoo.extract.recipes import LandmarkRecipe
from slrzoo.io.aspect import Aspect
from slrzoo.io.clip import Clip
from slrzoo.io.progress import progress
from slrzoo.runtime.answers import Prediction

if TYPE_CHECKING:
    from slrzoo.runtime.recognizer import ClipLike, Recognizer

# What each look changes in the model's recipe.
QUICK: LandmarkRecipe = {"rate": 8.0, "lite": True}
CLOSE: LandmarkRecipe = {"rate": 15.0}
# Hands that show for fewer seconds were seen in too few frames to trust any answer.
_BRIEF = 0.5
log = logging.getLogger(__name__)


def suits(model: "Recognizer") -> bool:
    """Only a calibrated model knows when it is in doubt."""
    return model.engine == "batched" and model.threshold > 0 and not model.streams


def _leaves_no_doubt(model: "Recognizer", clip: Clip, answer: Prediction) -> bool:
    """With fewer frames to go by, the confidence must lie halfway from the threshold to 1."""
    hands = model.layout.indices(sum(model.layout.hands, ()))
    shown = clip.present[:, hands].any(1).mean() * np.ptp(clip.seconds)
    brief = model.needs_hands and shown < _BRIEF
    return answer.sure and answer.confidence >= (1 + model.threshold) / 2 and not brief


def answers(
    model: "Recognizer", clips: Sequence["ClipLike"], filmed: Sequence[bool], top: int, aspect: Aspect
) -> Iterator[Prediction | ClipError]:
    """In order. The videos in doubt are tracked together at the end, and the answers after them wait."""
    looks = progress(model.run_all(model.probabilities, clips, aspect, QUICK), "Tracking", "clip", len(clips))
    waiting: list[Prediction | ClipError | None] = []
    doubted = []
    for clip, video, found in zip(clips, filmed, looks, strict=True):
        answer = model.answer(found, top)
        if video and (isinstance(answer, ClipError) or not _leaves_no_doubt(model, found[0].clip, answer)):
            doubted.append(clip)
            waiting.append(None)
        elif waiting:
            waiting.append(answer)
        else:
            yield answer
    if doubted and len(clips) > 1:
        log.info("Looking more closely at the %d in doubt.", len(doubted))
    again = model.run_all(model.probabilities, doubted, aspect, CLOSE)
    yield from (model.answer(next(again), top) if held is None else held for held in waiting)
