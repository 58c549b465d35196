"""A network with a gallery of examples, and the one ONNX file that holds both."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

from slrzoo.errors import UserError
from slrzoo.runtime.gallery import OWN_PROBABILITIES, PREFIX, Gallery, head
from slrzoo.runtime.onnx_file import OnnxRecognizer, open_session
from slrzoo.runtime.recognizer import Recognizer
from slrzoo.runtime.reference import Reference

# The threshold of a model that has taught signs alone.
THRESHOLD = 0.7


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
        values |= {"licence": self.licence, "statistics": self.statistics, "rest": self.rest.to_dict()}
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
