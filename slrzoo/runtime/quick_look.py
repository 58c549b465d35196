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


def _later(
    model: "Recognizer", clips: list["ClipLike"], top: int, aspect: Aspect, look: LandmarkRecipe | None
) -> Iterator[Prediction | ClipError]:
    """The answers for whatever `clips` holds when the first is asked for."""
    for found in model.run_all(model.probabilities, clips, aspect, look):
        yield model.answer(found, top)


def answers(
    model: "Recognizer", clips: Sequence["ClipLike"], filmed: Sequence[bool], top: int, aspect: Aspect
) -> Iterator[Prediction | ClipError]:
    """In order. The videos in doubt are tracked together at the end, and the answers after them wait."""
    looks = progress(model.run_all(model.probabilities, clips, aspect, QUICK), "Tracking", "clip", len(clips))
    in_doubt: list[ClipLike] = []
    in_company: list[ClipLike] = []
    closely, in_full = (
        _later(model, in_doubt, top, aspect, CLOSE),
        _later(model, in_company, top, aspect, None),
    )
    waiting: list[Iterator[Prediction | ClipError]] = []
    for clip, video, found in zip(clips, filmed, looks, strict=True):
        answer = model.answer(found, top)
        if video and not isinstance(found, ClipError) and found[0].clip.several_signers:
            in_company.append(clip)
            waiting.append(in_full)
        elif video and (isinstance(answer, ClipError) or not _leaves_no_doubt(model, found[0].clip, answer)):
            in_doubt.append(clip)
            waiting.append(closely)
        elif waiting:
            waiting.append(iter([answer]))
        else:
            yield answer
    if waiting and len(clips) > 1:
        log.info("Looking more closely at the %d in doubt.", len(in_doubt) + len(in_company))
    yield from map(next, waiting)
