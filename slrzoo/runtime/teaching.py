"""From clips and their labels to a taught recogniser."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from slrzoo.datasets import Corpus
from slrzoo.datasets.identity import identify
from slrzoo.datasets.lineage import Lineage
from slrzoo.errors import ClipError, UserError, some
from slrzoo.extract.reads import Reads
from slrzoo.extract.recipes import Recipes
from slrzoo.io.aspect import Aspect
from slrzoo.io.clip_table import plain_name, spelt_alike
from slrzoo.io.progress import progress
from slrzoo.runtime.answers import NO_HAND, SEVERAL_SIGNERS
from slrzoo.runtime.gallery import Gallery
from slrzoo.runtime.recognizer import ClipLike, Reading, Recognizer
from slrzoo.runtime.rest import Rest, measure
from slrzoo.runtime.sequences import sequence_statistics
from slrzoo.runtime.taught import TaughtRecognizer, parts

log = logging.getLogger(__name__)


class _Example(NamedTuple):
    label: str
    reading: Reading
    embedding: np.ndarray


def _training_clips(corpus: Corpus, model: Recognizer) -> pd.DataFrame:
    """All of a dataset's clips, but for those that its own split or the protocol asked for holds out."""
    listed, settings = corpus.listed, corpus.split_settings
    if settings.protocol in (None, "official") and not settings.shots:
        clips = listed[~listed["split"].isin(["val", "test"])]
    elif settings.protocol == "all" and not settings.shots:
        clips = listed
    else:
        clips = corpus.open(
            Reads(model.layout, model.layout, model.inputs, cast(Recipes, model.recipes))
        ).clips_in("train")
    if clips.empty:
        raise UserError(f"{corpus.location} has no training clip. Teach its others with `data.protocol` all.")
    if len(clips) < len(listed):
        log.info(
            "Teaching the %d training clips. The other %d stay held out.",
            len(clips),
            len(listed) - len(clips),
        )
    if untaught := sorted(set(listed["label"]) - set(clips["label"])):
        log.warning("Not taught, for want of a training clip: %s.", some(untaught, 40))
    return clips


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


def _flaw(network: Recognizer, reading: Reading, embedding: np.ndarray) -> str:
    if network.lacks_hands(reading.clip):
        return NO_HAND
    if reading.clip.several_signers:
        return SEVERAL_SIGNERS
    return "" if np.isfinite(embedding).all() else "the model gives no finite embedding of it"


def _usable(
    network: Recognizer, pairs: list[tuple[str, ClipLike]], aspect: Aspect, skip_bad: bool
) -> Iterator[_Example]:
    results = network.run_all(network.embeddings, [clip for _, clip in pairs], aspect)
    for (label, _), found in zip(pairs, progress(results, "Teaching", "clip", len(pairs)), strict=True):
        if not isinstance(found, ClipError) and (flaw := _flaw(network, *found)):
            found = ClipError(found[0].source.path if found[0].source else f"An example of '{label}'", flaw)
        if not isinstance(found, ClipError):
            yield _Example(label, *found)
        elif skip_bad:
            log.warning("Left out %s.", found)
        else:
            raise found


def teach(model: Recognizer, examples: Any, forget: bool, aspect: Aspect, skip_bad: bool) -> TaughtRecognizer:
    """See `Recognizer.teach`."""
    network, gallery = parts(model)
    network.engine, known = model.engine, model if isinstance(model, TaughtRecognizer) else network
    licence, statistics = known.licence, dict(known.statistics)
    if forget:
        gallery, statistics["sequences"] = Gallery([], [], np.zeros(0)), None
    if isinstance(examples, Mapping):
        pairs = _labelled(examples)
    else:
        corpus = Corpus(examples) if isinstance(examples, str | Path | pd.DataFrame) else examples
        clips, aspect = _training_clips(corpus, network), aspect or corpus.aspect
        pairs = [(label, corpus.sources[row]) for row, label in zip(clips.index, clips["label"], strict=True)]
        licence = list(dict.fromkeys([*licence, *corpus.licence]))
        statistics |= {"sequences": sequence_statistics(clips)} if forget else {}

    labels, embeddings, identities, measures = [], [], [], []
    for label, reading, embedding in _usable(network, pairs, aspect, skip_bad):
        labels.append(label)
        embeddings.append(embedding)
        identities.append(identify(reading.source, reading.clip))
        measures.append(measure(network.layout, reading.clip.landmarks))
    if not labels:
        raise UserError("There is no usable example to teach.")
    if lost := sorted({label for label, _ in pairs} - set(labels)):
        log.warning("Not taught, for want of a usable clip: %s.", some(lost, 40))
    gallery = gallery.with_examples(labels, np.stack(embeddings))
    if len(gallery.labels) < 2:
        raise UserError(
            f"With `forget`, the model would call every clip '{labels[0]}'. "
            "Teach two signs or more, or keep the model's own."
        )
    if alike := spelt_alike(pd.Series(gallery.labels)):
        log.warning("Labels that differ only in letter case are separate signs: %s.", some(alike))
    taught = TaughtRecognizer(network, gallery)
    taught.licence, taught.statistics = licence, statistics
    taught.rest = (Rest.blank(network.layout) if forget else known.rest).measured(labels, measures)
    taught.fitted_on = Lineage.from_json(known.fitted_on).with_clips(identities).to_json()
    return taught
