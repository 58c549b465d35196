"""ELAN's annotation files (EAF 2.x and 3.0): a folder of them as a clip table, and timed labels as one."""

import logging
import mimetypes
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pandas as pd

from slrzoo.errors import UserError, some, unknown
from slrzoo.io.clip_table import clip_table, find_manifest, plain_name
from slrzoo.io.discovery import LANDMARK_SUFFIXES, VIDEO_SUFFIXES
from slrzoo.io.files import atomic, entries, suffix

TIER = "slrzoo"
_SECONDS_A_UNIT = {"milliseconds": 1 / 1000, "PAL-frames": 1 / 25, "NTSC-frames": 1001 / 30000}
# In order of preference. A table beside an ELAN file is often a mere export of its annotations.
_RECORDINGS = sorted(VIDEO_SUFFIXES + LANDMARK_SUFFIXES, key=lambda ending: ending in (".csv", ".tsv"))
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
log = logging.getLogger(__name__)


class Annotation(NamedTuple):
    label: str
    start: float
    end: float


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *_: str | None) -> None:
        raise ValueError("it has a DOCTYPE, which ELAN never writes and which could name other files")


def _chains(following: dict[str, str], firsts: Iterable[str]) -> Iterator[list[str]]:
    for first in firsts:
        chain = [first]
        while chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        yield chain


class Document:
    """One `.eaf` file. Times are seconds on its own timeline."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._root = ElementTree.parse(path, ElementTree.XMLParser(target=_NoDoctype())).getroot()
            if self._root.tag != "ANNOTATION_DOCUMENT":
                raise ValueError(f"its first element is {self._root.tag}")
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise self._damaged(error) from None
        self.tiers = {plain_name(tier.get("TIER_ID", "")): tier for tier in self._root.iterfind("TIER")}

    def _damaged(self, cause: object) -> UserError:
        return UserError(f"{self.path} is not a valid ELAN file ({cause}). Save it again from ELAN.")

    def _ancestry(self, name: str) -> list[Element]:
        """The tier's parents from the top, and then the tier."""
        line = [self.tiers[name]]
        while parent := line[0].get("PARENT_REF"):
            line.insert(0, self.tiers[plain_name(parent)])
            if len(line) > len(self.tiers):
                raise ValueError(f"the tier '{name}' is its own parent")
        return line

    def _slot_times(self, tiers: list[Element]) -> dict[str, float]:
        """Unaligned slots divide the time between aligned ones equally, as ELAN shows them."""
        slots = {s.attrib["TIME_SLOT_ID"]: s.get("TIME_VALUE") for s in self._root.iterfind("*/TIME_SLOT")}
        header = self._root.find("HEADER")
        unit = _SECONDS_A_UNIT["milliseconds" if header is None else header.get("TIME_UNITS", "milliseconds")]
        times = {slot: int(value) * unit for slot, value in slots.items() if value is not None}

        def divide(chain: list[str]) -> None:
            if aligned := [(place, times[slot]) for place, slot in enumerate(chain) if slot in times]:
                spread = np.interp(range(len(chain)), *np.transpose(aligned)).tolist()
                times.update(list(zip(chain, spread, strict=True))[aligned[0][0] : aligned[-1][0]])

        for tier in tiers:
            notes = tier.iterfind("*/ALIGNABLE_ANNOTATION")
            following = {note.attrib["TIME_SLOT_REF1"]: note.attrib["TIME_SLOT_REF2"] for note in notes}
            for chain in _chains(following, [slot for slot in following if slot in times]):
                divide(chain)
        divide(list(slots))
        return times | {slot: np.nan for slot in slots if slot not in times}

    def annotations(self, tier: str) -> tuple[str, list[Annotation]]:
        """The tier's participant, and its annotations that have a text and a duration."""
        try:
            tiers = self._ancestry(tier)
            times, found = self._slot_times(tiers), dict[str, Annotation]()
            for own in tiers:
                found = _timed(own, times, found)
        except (KeyError, ValueError) as error:
            raise self._damaged(f"{error} is not defined" if isinstance(error, KeyError) else error) from None
        people = [name for own in tiers if (name := own.get("PARTICIPANT", "").strip())]
        usable = sorted((a for a in found.values() if a.label and a.end > a.start), key=lambda a: a.start)
        if untimed := sum(bool(a.label) for a in found.values()) - len(usable):
            log.warning(
                "%s: %d annotations of '%s' have no duration, and are left out.", self.path, untimed, tier
            )
        return people[-1] if people else "", usable

    def recording(self, files: dict[str, list[Path]]) -> tuple[Path, float] | None:
        """Its recording among the `files` by stem, and the time there at which its timeline starts.

        A link only chooses among those files, so that nothing else is ever opened.
        """
        links = []
        for link in self._root.iterfind("HEADER/*"):
            address = next(filter(None, map(link.get, ("RELATIVE_MEDIA_URL", "MEDIA_URL", "LINK_URL"))), "")
            if not re.fullmatch(r"-?\d+", origin := link.get("TIME_ORIGIN", "0")):
                raise self._damaged(f"TIME_ORIGIN is '{origin}'")
            if address and not link.get("MIME_TYPE", "").startswith("audio"):
                target = self.path.parent / unquote(address).replace("\\", "/").removeprefix("file:")
                links.append((Path(os.path.normpath(target)), int(origin) / 1000))
        own = next((link for link in links if link[0].stem == self.path.stem), (self.path, 0.0))
        for target, offset in [own, *links]:
            alike = files.get(plain_name(target.stem), [])
            beside = [file for file in alike if file.parent == self.path.parent]
            linked = [file for file in alike if file.parent == target.parent]
            # A name that stands in several folders is ambiguous.
            if found := beside or linked or (alike if len({file.parent for file in alike}) == 1 else []):
                order = {file: (file.name != target.name, _RECORDINGS.index(suffix(file))) for file in found}
                return min(found, key=order.__getitem__), offset
        return None


def _timed(tier: Element, times: dict[str, float], parents: dict[str, Annotation]) -> dict[str, Annotation]:
    """A tier's annotations by id. Those that refer to one parent divide its time equally."""
    found, siblings = {}, defaultdict[str, dict[str, str]](dict)
    for note in tier.iterfind("ANNOTATION/*"):
        name, bounds = note.attrib["ANNOTATION_ID"], [np.nan, np.nan]
        if note.tag == "REF_ANNOTATION":
            siblings[note.attrib["ANNOTATION_REF"]][name] = note.get("PREVIOUS_ANNOTATION", "")
        else:
            bounds = [times[note.attrib[f"TIME_SLOT_REF{end}"]] for end in (1, 2)]
        found[name] = Annotation(plain_name(note.findtext("ANNOTATION_VALUE", "")), *bounds)
    for parent, previous in siblings.items():
        following = {before: name for name, before in previous.items() if before}
        order = sum(_chains(following, [name for name in previous if not previous[name]]), list[str]())
        bounds = np.linspace(parents[parent].start, parents[parent].end, len(order) + 1).tolist()
        found |= {name: Annotation(found[name].label, *bounds[n : n + 2]) for n, name in enumerate(order)}
    return found


def _files(folder: Path) -> Iterator[Path]:
    for entry in entries(folder):
        yield from _files(Path(entry)) if entry.is_dir(follow_symlinks=False) else [Path(entry)]


def is_elan(root: Path) -> bool:
    """Whether this is an ELAN file, or a folder with no manifest whose recordings mostly have one."""
    if not root.is_dir():
        return suffix(root) == ".eaf"
    sample = Counter(suffix(file) for file in islice(_files(root), 200))
    # One ELAN file often goes with the videos of three cameras.
    return 4 * sample[".eaf"] > sum(sample[ending] for ending in _RECORDINGS) and not find_manifest(root)


def list_elan(root: Path, tier: str | None) -> pd.DataFrame:
    """The clip table of one tier of an ELAN file, or of all below a folder. Paths are from that folder."""
    folder = Path(os.path.normpath((root if root.is_dir() else root.parent).absolute()))
    recordings, paths = defaultdict[str, list[Path]](list), []
    for file in _files(folder):
        if suffix(file) in _RECORDINGS:
            recordings[plain_name(file.stem)].append(file)
        elif suffix(file) == ".eaf" and (root.is_dir() or file == folder / root.name):
            paths.append(file)
    if not paths:
        raise UserError(f"{root} holds no ELAN file (.eaf), so `data.tier` has nothing to name.")
    rows, sizes, lacking, alone = [], Counter[str](), [], []
    for document in map(Document, paths):
        sizes.update({name: len(own) for name, own in document.tiers.items()})
        if (name := plain_name(tier or "")) not in document.tiers:
            lacking.append(document.path.name)
        elif not (recording := document.recording(recordings)):
            alone.append(document.path.name)
        else:
            (signer, annotations), (file, offset) = document.annotations(name), recording
            shared = {"path": file.relative_to(folder).as_posix(), "signer": signer}
            rows += [
                shared
                | {"label": label, "start": round(max(start + offset, 0), 6), "end": round(end + offset, 6)}
                for label, start, end in annotations
                if end + offset > 0
            ]
    if not tier:
        listed = "".join(f"\n  {name} ({size} annotations)" for name, size in sizes.items())
        raise UserError(f"{root} holds ELAN files. Name the tier of the signs as `data.tier`:{listed}")
    if len(lacking) == len(paths):
        raise unknown(f"tier of {root}", tier, sizes)
    remedy = f"Put the video or landmark file of the same name, or the one that is linked, inside {folder}."
    if not rows:
        cause = f"No recording goes with {some(alone)}. {remedy}"
        raise UserError(cause if alone else f"The tier '{tier}' has no timed annotation in {root}.")
    if lacking:
        log.warning("Left out, as they have no tier '%s': %s.", tier, some(lacking))
    if alone:
        log.warning("Left out, as no recording goes with them: %s. %s", some(alone), remedy)
    return clip_table(rows)


def write_elan(path: Path, recording: Path, annotations: Iterable[Annotation]) -> None:
    """One tier, linked to its recording. The annotations must not overlap."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", AUTHOR="slrzoo", DATE=date, FORMAT="3.0", VERSION="3.0")
    root.set(_SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    header = SubElement(root, "HEADER", TIME_UNITS="milliseconds")
    # ELAN plays what a media descriptor names, which it cannot do with landmarks.
    tag, kind = ("MEDIA", "MEDIA") if suffix(recording) in VIDEO_SUFFIXES else ("LINKED_FILE", "LINK")
    link = {
        f"{kind}_URL": recording.resolve().as_uri(),
        "MIME_TYPE": mimetypes.guess_type(recording)[0] or "unknown",
    }
    if recording.resolve().anchor == path.resolve().anchor:
        relative = Path(os.path.relpath(recording.resolve(), path.resolve().parent)).as_posix()
        link[f"RELATIVE_{kind}_URL"] = quote(relative if relative.startswith("../") else f"./{relative}")
    SubElement(header, f"{tag}_DESCRIPTOR", link)
    order = SubElement(root, "TIME_ORDER")
    tier = SubElement(root, "TIER", TIER_ID=TIER, LINGUISTIC_TYPE_REF="sign", ANNOTATOR="slrzoo")
    for number, (label, *bounds) in enumerate(annotations, 1):
        note = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{number}")
        for end, seconds in enumerate(bounds, 1):
            note.set(f"TIME_SLOT_REF{end}", slot := f"ts{len(order) + 1}")
            SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(round(max(seconds, 0) * 1000)))
        # XML cannot hold control characters.
        SubElement(note, "ANNOTATION_VALUE").text = re.sub("[\0-\x1f\ufffe\uffff]", " ", label)
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(tier))
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="sign", TIME_ALIGNABLE="true")
    ElementTree.indent(root)
    with atomic(path) as partial:
        ElementTree.ElementTree(root).write(partial, "UTF-8", xml_declaration=True)
