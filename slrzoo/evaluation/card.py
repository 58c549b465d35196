"""A model card in Markdown: what a model knows, how it scored, its limits and its licence."""

import re
from typing import Any

from slrzoo.errors import some
from slrzoo.evaluation.summary import result_lines
from slrzoo.runtime import Recognizer


def _plain(text: str) -> str:
    """Labels and signers' names must not become markup."""
    return re.sub(r"([\\`*_\[\]<>&|#~$])", r"\\\1", " ".join(text.split()))


def model_card(name: str, model: Recognizer, result: dict[str, Any] | None) -> str:
    """`result` is what the run's `metrics.json` holds, if the model has one."""
    scores = result_lines(result) if result else ["No score is recorded. `slrzoo test` measures one."]
    sure = (
        f"It is unsure below a confidence of {model.threshold:.2f}, as its validation clips set it."
        if model.threshold
        else "No validation clips have calibrated it, so no answer is marked sure."
    )
    sections = {
        "Signs": [f"{len(model.labels)} signs: {_plain(some(model.labels, 200))}."],
        "Input": [
            f"One sign a clip, in layout {_plain(str(model.layout))}."
            + " It needs video." * bool(model.streams)
        ],
        "Scores": [*map(_plain, scores)] if result else scores,
        "Limits": [
            sure,
            "It can be sure of a sign that it does not know, above all one that resembles its own.",
            "Other signers, cameras and trackers than those of its test clips may score lower.",
            "It does not translate. Do not rely on it where a misunderstanding matters.",
        ],
        "Licence": [
            *map(_plain, model.licence),
            "The terms of its training data apply."
            if model.licence
            else "No terms are recorded. Add those of its training data.",
        ],
    }
    body = [f"## {title}\n\n" + "".join(f"- {line}\n" for line in lines) for title, lines in sections.items()]
    return "\n".join([f"# {_plain(name)}\n", "A sign recogniser, made with slrzoo.\n", *body])
