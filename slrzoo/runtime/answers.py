"""What a recogniser says of a clip, and when it may call that sure."""

from typing import Any, NamedTuple

from slrzoo.errors import ClipError

NO_HAND = "no hand was found in it"
SEVERAL_SIGNERS = "several people sign in it; crop the video to one"
UNCALIBRATED = "the model is not calibrated, as it had no validation clips"


class Calibration(NamedTuple):
    """Logits are divided by `temperature`, and an answer whose confidence is under `threshold` is unsure.

    A threshold of 0 means that no clips have calibrated the model.
    """

    temperature: float = 1.0
    threshold: float = 0.0

    @property
    def calibrated(self) -> bool:
        return self.threshold > 0


def is_sure(confidence: Any, threshold: Any) -> Any:
    """For numbers or arrays. A model that was never calibrated is never sure."""
    return (confidence >= threshold) & (threshold > 0)


class _Answer(NamedTuple):
    label: str | None
    confidence: float
    top: list[tuple[str, float]]
    sure: bool


class Prediction(_Answer):
    """The likeliest label, its probability, the `top` labels with theirs, and whether to trust it.

    A clip that shows no sign has no label. `reason` says why, or why it is unsure whatever its confidence.
    """

    reason = ""

    def because(self, reason: str) -> "Prediction":
        """The same answer, unsure for this reason."""
        unsure = self._replace(sure=False)
        unsure.reason = reason
        return unsure


def answer_fields(answer: Prediction | ClipError) -> dict[str, Any]:
    """An answer as a JSON object."""
    nothing: dict[str, Any] = {"label": None, "confidence": None, "sure": False, "top": []}
    if isinstance(answer, ClipError):
        return nothing | {"error": answer.reason}
    ranked = [{"label": label, "confidence": round(chance, 6)} for label, chance in answer.top]
    fields = {**ranked[0], "sure": answer.sure, "top": ranked} if ranked else nothing
    return fields | {"reason": answer.reason} if answer.reason else fields
