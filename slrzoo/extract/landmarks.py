"""The `landmarks` stream of any clip, in the layout that a model or dataset wants."""

import random
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from slrzoo.errors import ClipError, UserError, blaming
from slrzoo.extract.recipes import LandmarkRecipe, complete
from slrzoo.io.aspect import Aspect, in_proportion, stretch_of, turn_of
from slrzoo.io.clip import Clip, Source, check_frames
from slrzoo.io.discovery import is_video
from slrzoo.io.landmarks import opened, read_each
from slrzoo.io.recording import Request
from slrzoo.layouts import HOLISTIC, Layout
from slrzoo.workers import Executor, LocalExecutor


@dataclass(frozen=True)
class LandmarkReader:
    """Reads landmark files, and extracts videos by `recipe`.

    With no `layout`, each clip keeps its own. `aspect` is width / height for files with no frame size, or
    `auto` to estimate it. With None, coordinates are neither stretched nor turned upright.
    """

    layout: Layout | None = None
    aspect: Aspect = None
    recipe: LandmarkRecipe = field(default_factory=LandmarkRecipe)
    executor: Executor = field(default=LocalExecutor(), repr=False)

    def _corrections(self, clip: Clip) -> tuple[float | None, np.ndarray | None]:
        return stretch_of(clip, self.aspect), None if self.aspect is None else turn_of(clip)

    def _correction(self, sample: Clip) -> Callable[[Clip], Clip]:
        """One camera made a whole recording, so all that is cut from it is corrected alike, and once."""
        layout = sample.own_layout(self.layout)
        stretch, turn = self._corrections(sample.in_layout(layout))

        def correct(clip: Clip) -> Clip:
            clip = in_proportion(clip.in_layout(layout), stretch, turn)
            clip.frame_size = clip.frame_size or (720, 720)
            return clip

        return correct

    def _file_correction(self, sample: Clip, is_dataset: bool) -> Callable[[Clip], Clip] | None:
        """A dataset's clips may come from several cameras, which only a body tells apart."""
        if self.aspect is None or (is_dataset and sample.own_layout(self.layout).shoulders):
            return None
        return self._correction(sample)

    def conform(self, clip: Clip) -> Clip:
        check_frames(len(clip.landmarks))
        # Before the mapping, which may drop the body that tells most.
        clip = clip.in_layout(clip.own_layout(self.layout))
        clip = in_proportion(clip, *self._corrections(clip)).in_layout(self.layout or clip.own_layout())
        if not clip.present.any():
            raise UserError("no signer was found in it")
        return clip

    def read(self, source: Source) -> Clip:
        (clip,) = self.read_all([source])
        if isinstance(clip, ClipError):
            raise clip
        return clip

    def pieces(self, path: str | Path) -> Iterator[Clip]:
        """A landmark file of any length, as consecutive clips with `times` from the recording's start."""
        source = Source(path)
        with (
            blaming(path),
            opened(Path(source.file), Request(self.layout, source.item is not None)) as recording,
        ):
            correct = self._correction(recording.sample())
            for piece in recording.pieces(source.item):
                piece = correct(piece)
                yield piece.in_layout(self.layout or piece.own_layout())

    def _videos(self, sources: Sequence[Source]) -> Generator[Clip | ClipError, None, None]:
        if self.layout and self.layout.positions_in(HOLISTIC) is None:
            reason = f"a video gives layout {HOLISTIC}, which cannot be mapped to layout {self.layout}"
            yield from (ClipError(source.path, reason) for source in sources)
        else:
            from slrzoo.extract.cache import video_landmarks

            yield from video_landmarks(sources, complete(self.recipe), self.executor)

    def read_all(self, sources: Sequence[Source]) -> Iterator[Clip | ClipError]:
        """Each source's clip, or why it has none, in order."""
        filmed = [is_video(source.path) for source in sources]
        files = read_each(
            [s for s, video in zip(sources, filmed, strict=True) if not video],
            self.layout,
            self._file_correction,
        )
        videos = self._videos([s for s, video in zip(sources, filmed, strict=True) if video])
        with closing(files), closing(videos):
            for source, video in zip(sources, filmed, strict=True):
                clip = next(videos if video else files)
                try:
                    with blaming(source.path):
                        if not isinstance(clip, ClipError):
                            _check_end(source, clip)
                            clip = self.conform(clip)
                except ClipError as error:
                    clip = error
                yield clip


def _check_end(source: Source, clip: Clip) -> None:
    """A cut in milliseconds or frames would otherwise give the whole clip."""
    if source.end and source.end > 5 * (last := float(clip.seconds[-1])) + 2:
        raise UserError(
            f"its end {source.end:g} lies far past its last frame, at {last:.1f} s; times are seconds, "
            "or milliseconds in columns called start_ms and end_ms"
        )


def usual_layout(files: Sequence[Source]) -> Layout:
    """The layout of these landmark files. A sample votes, so that one stray file does not decide."""
    votes: Counter[Layout] = Counter()
    error = None
    shuffled = random.Random(0).sample(files, len(files))
    # A few at a time, since all the clips that are asked of one file are read together.
    for first in range(0, len(files), 64):
        for clip in LandmarkReader().read_all(shuffled[first : first + 64]):
            if isinstance(clip, ClipError):
                error = error or clip
            else:
                votes[clip.own_layout()] += 1
            if votes.total() == 9:
                return votes.most_common(1)[0][0]
        if not votes and len({source.file for source in files}) == 1:
            break
    if not votes:
        raise UserError(f"No clip can be used. {error}.")
    return votes.most_common(1)[0][0]
