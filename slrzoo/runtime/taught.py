"""A network with a gallery of examples, and the one ONNX file that holds both."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd

from slrzoo.errors import ClipError, UserError, some
from slrzoo.io.aspect import Aspect
from slrzoo.io.clip import Source
from slrzoo.io.clip_table import plain_name
from slrzoo.io.progress import progress
from slrzoo.runtime.answers import NO_HAND, SEVERAL_SIGNERS
from slrzoo.runtime.gallery import OWN_PROBABILITIES, PREFIX, Gallery, head
from slrzoo.runtime.onnx_file import OnnxRecognizer, open_session
from slrzoo.runtime.recognizer import ClipLike, Recognizer
from slrzoo.runtime.reference import Reference

# The threshold of a model that has taught signs alone.
THRESHOLD = 0.7
log = logging.getLogger(__name__)


def _rename_output(graph: onnx.GraphProto, old: str, new: str) -> None:
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]


def _finished(model: onnx.ModelProto, classes: int, metadata: Mapping[str, str]) -> bytes:
    (output,) = (output for output in model.graph.output if output.name == "probabilities")
    output.type.tensor_type.shape.dim[1].dim_value = classes
    onnx.helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


class TaughtRecognizer(Recognizer):
    """It shares its network with the recogniser that it was taught from, and so costs little memory."""

    def __init__(self, network: OnnxRecognizer, gallery: Gallery) -> None:
        # The similarities of a network that was never checked on held-out clips promise nothing either.
        threshold = network.threshold if gallery.own_labels or not network.threshold else THRESHOLD
        super().__init__(gallery.labels, network.layout, network.recipes, network.inputs, threshold)
        self.network, self.gallery, self.engine = network, gallery, network.engine
        self.licence, self.fitted_on, self.statistics = network.licence, network.fitted_on, network.statistics
        reference = Reference.from_dict(self.statistics.get("reference"), gallery.embeddings.shape[1])
        self._head = head(gallery, reference)
        self._session = open_session(self._head.SerializeToString())

    def outputs(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        own = self.network.outputs(**inputs)
        given = {"embedding": own["embedding"], OWN_PROBABILITIES: own["probabilities"]}
        return own | {"probabilities": self._session.run(None, given)[0]}

    def exported(self) -> OnnxRecognizer:
        return OnnxRecognizer(self.network.name, content=self.to_bytes())

    def supersedes(self, path: Path) -> bool:
        try:
            network, old = parts(OnnxRecognizer(path))
        except UserError:
            return False
        mine = self.gallery
        if old.own_labels not in ([], mine.own_labels):
            return False
        if not old.examples:
            return network.to_bytes() == self.network.to_bytes()
        alike = old.embeddings.shape[1] == mine.embeddings.shape[1]
        return alike and mine.with_examples(old.examples, old.embeddings).examples == mine.examples

    def to_bytes(self) -> bytes:
        model = onnx.load_from_string(self.network.to_bytes())
        _rename_output(model.graph, "probabilities", OWN_PROBABILITIES)
        model.graph.node.extend(self._head.graph.node)
        model.graph.initializer.extend(self._head.graph.initializer)
        values = {"labels": self.labels, "threshold": self.threshold, "gallery": self.gallery.to_dict()}
        values["network"] = {key: self.network.metadata[key] for key in ("labels", "threshold")}
        metadata = self.network.metadata | {key: json.dumps(value) for key, value in values.items()}
        return _finished(model, len(self.labels), metadata | {"fitted_on": self.fitted_on})


def parts(model: Recognizer) -> tuple[OnnxRecognizer, Gallery]:
    """A model's network as it was exported, and what it has been taught since."""
    if isinstance(model, TaughtRecognizer):
        return model.network, model.gallery
    whole = model.exported()
    whole.require_embedding()
    metadata = dict(whole.metadata)
    if "gallery" not in metadata:
        return whole, Gallery(whole.labels, [], np.zeros(0))
    gallery = Gallery.from_dict(json.loads(metadata.pop("gallery")), whole.name)
    metadata |= json.loads(metadata.pop("network"))
    file = onnx.load_from_string(whole.to_bytes())
    graph = file.graph
    last = next(place for place, node in enumerate(graph.node) if node.output[0] == f"{PREFIX}0")
    del graph.node[last:], graph.initializer[sum(not t.name.startswith(PREFIX) for t in graph.initializer) :]
    _rename_output(graph, OWN_PROBABILITIES, "probabilities")
    content = _finished(file, len(json.loads(metadata["labels"])), metadata)
    return OnnxRecognizer(whole.name, content=content), gallery


def examples_in(clips: pd.DataFrame, sources: Sequence[Source]) -> dict[str, list[Source]]:
    """The examples of each sign in a clip table. Validation and test clips stay held out."""
    held_out = clips["split"].isin(["val", "test"])
    if held_out.all():
        raise UserError("Every clip is in the split val or test. Mark those to teach as train.")
    if held_out.any():
        log.info(
            "Teaching the %d training clips; %d others stay held out.", (~held_out).sum(), held_out.sum()
        )
    if untaught := sorted(set(clips["label"]) - set(clips["label"][~held_out])):
        log.warning("Not taught, for want of a training clip: %s.", some(untaught, 40))
    examples: dict[str, list[Source]] = {}
    for label, source in compress(zip(clips["label"], sources, strict=True), ~held_out):
        examples.setdefault(label, []).append(source)
    return examples


def _labelled(examples: Mapping[Any, Any]) -> list[tuple[str, ClipLike]]:
    pairs = []
    for given, clips in examples.items():
        if not (label := plain_name(str(given))):
            raise UserError("A sign's label must not be empty.")
        one = isinstance(clips, ClipLike) and not (isinstance(clips, np.ndarray) and clips.ndim == 4)
        if not (own := [(label, clip) for clip in ([clips] if one else clips)]):
            raise UserError(f"The sign '{label}' has no example. Give it at least one clip.")
        pairs += own
    return pairs


def teach(
    model: Recognizer,
    examples: Mapping[Any, Iterable[ClipLike] | ClipLike],
    forget: bool,
    aspect: Aspect,
    skip_bad: bool,
) -> TaughtRecognizer:
    """See `Recognizer.teach`."""
    pairs = _labelled(examples)
    network, gallery = parts(model)
    gallery = Gallery([], [], np.zeros(0)) if forget else gallery
    network.engine = model.engine
    labels, vectors = [], []
    results = network.run_all(network.embeddings, [clip for _, clip in pairs], aspect)
    for (label, _), found in zip(pairs, progress(results, "Teaching", "clip", len(pairs)), strict=True):
        if not isinstance(found, ClipError):
            reading, vector = found
            if network.lacks_hands(reading.clip) or reading.clip.several_signers:
                found = ClipError(reading.name, SEVERAL_SIGNERS if reading.clip.several_signers else NO_HAND)
            elif not np.isfinite(vector).all():
                found = ClipError(reading.name, "the model gives no finite embedding of it")
        if not isinstance(found, ClipError):
            labels.append(label)
            vectors.append(vector)
        elif skip_bad:
            log.warning("Left out %s.", found)
        else:
            raise found
    if not labels:
        raise UserError("There is no usable example to teach.")
    if lost := sorted({label for label, _ in pairs} - set(labels)):
        log.warning("Not taught, for want of a usable clip: %s.", some(lost, 40))
    gallery = gallery.with_examples(labels, np.stack(vectors))
    if len(gallery.labels) < 2:
        raise UserError(
            f"With `forget`, the model would call every clip '{labels[0]}'. "
            "Teach two signs or more, or keep the model's own."
        )
    return TaughtRecognizer(network, gallery)
