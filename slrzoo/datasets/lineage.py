"""The clips and signers that shaped a model, those of the models that it started from included."""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from slrzoo.datasets.copies import occur_in
from slrzoo.datasets.identity import HASHES, IDENTITY, from_hashes


def _none() -> np.ndarray:
    return np.zeros(0, IDENTITY)


def _packed(clips: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(clips.tobytes())).decode()


def _unpacked(text: str, kind: np.dtype) -> np.ndarray:
    return np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(text), 2**30), kind)


@dataclass(frozen=True, eq=False)
class Lineage:
    """`train` and `val` hold identities. In `signers`, "" stands for unnamed people.

    `public_signers` are names in a public dataset. They count only in a dataset that shares clips with it.
    """

    train: np.ndarray = field(default_factory=_none)
    val: np.ndarray = field(default_factory=_none)
    signers: tuple[str, ...] = ()
    public_signers: tuple[str, ...] = ()

    def __add__(self, other: "Lineage") -> "Lineage":
        return Lineage(
            np.concatenate([self.train, other.train]),
            np.concatenate([self.val, other.val]),
            tuple(dict.fromkeys(self.signers + other.signers)),
            tuple(dict.fromkeys(self.public_signers + other.public_signers)),
        )

    def with_clips(self, identities: Iterable[np.ndarray]) -> "Lineage":
        return self + Lineage(np.array(list(identities), IDENTITY), signers=("",))

    def as_public(self) -> "Lineage":
        return replace(self, signers=(), public_signers=self.public_signers + self.signers)

    def fitted_on(self, clips: np.ndarray) -> np.ndarray:
        """For each identity, `train` or `val` if the model was fitted on that clip or a copy, else empty."""
        found = np.full(len(clips), "", object)
        found[occur_in(clips, self.val)] = "val"
        found[occur_in(clips, self.train)] = "train"
        return found

    def signers_among(self, clips: np.ndarray) -> list[str]:
        """The names that stand for training signers in the dataset of these identities."""
        shared = self.public_signers and occur_in(clips, np.concatenate([self.train, self.val])).any()
        return [*self.signers, *(self.public_signers if shared else ())]

    def to_dict(self) -> dict[str, Any]:
        """What a checkpoint's provenance holds under `lineage`."""
        names = {"signers": list(self.signers), "public_signers": list(self.public_signers)}
        return {"train": _packed(self.train), "val": _packed(self.val), **names}

    @classmethod
    def from_provenance(cls, provenance: Mapping[str, Any]) -> "Lineage":
        if stored := provenance.get("lineage"):
            train, val = (_unpacked(stored[split], IDENTITY) for split in ("train", "val"))
            return cls(train, val, tuple(stored["signers"]), tuple(stored["public_signers"]))
        if contents := provenance.get("contents"):  # format 1
            train, val = (from_hashes(np.asarray(contents[split])) for split in ("train", "val"))
            return cls(train, val, tuple(provenance["signers"]))
        return cls()

    def to_json(self) -> str:
        """For files that are handed on: the hashes alone, with no names and no motion."""
        names = list(HASHES.names or ())
        return json.dumps({s: _packed(getattr(self, s)[names].astype(HASHES)) for s in ("train", "val")})

    @classmethod
    def from_json(cls, text: str) -> "Lineage":
        if not text:
            return cls(signers=("",))
        stored = json.loads(text)
        train, val = (from_hashes(_unpacked(stored[split], HASHES)) for split in ("train", "val"))
        return cls(train, val, ("",))
