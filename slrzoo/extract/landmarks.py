"""The `landmarks` stream of any clip, in the layout that a model or dataset wants."""

import random
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from slrzoo.errors import ClipError, UserError, blaming
from slrzoo.extract.recipes import Recipe, complete
from slrzoo.io.aspect import Aspect
from slrzoo.io.clip import Clip, Source
from slrzoo.io.discovery import is_video
from slrzoo.io.landmarks import read_landmarks
from slrzoo.layouts import HOLISTIC, Layout
from slrzoo.workers import Executor, LocalExecutor


@dataclass(frozen=True)
class LandmarkReader:
    """Reads landmark files, and extracts videos by `recipe`.

    With no `layout`, each clip keeps its own. `aspect` is width / height for files with no frame size.
    """

    layout: Layout | None = None
    aspect: Aspect = None
    recipe: Recipe = field(default_factory=dict)
    executor: Executor = field(default=LocalExecutor(), repr=False)

    def conform(self, clip: Clip) -> Clip:
        clip = clip.in_layout(self.layout or clip.own_layout()).with_aspect(self.aspect)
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
        clip = self.read(Source(path))
        yield replace(clip, times=clip.seconds)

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
        with closing(self._videos([s for s, video in zip(sources, filmed, strict=True) if video])) as videos:
            for source, video in zip(sources, filmed, strict=True):
                clip = next(videos) if video else None
                try:
                    with blaming(source.path):
                        if not isinstance(clip, ClipError):
                            clip = self.conform(clip or read_landmarks(source, self.layout))
                except ClipError as error:
                    clip = error
                yield clip


def usual_layout(files: Sequence[Source]) -> Layout:
    """The layout of these landmark files. A sample votes, so that one stray file does not decide."""
    votes: Counter[Layout] = Counter()
    error = None
    for clip in LandmarkReader().read_all(random.Random(0).sample(files, len(files))):
        if isinstance(clip, ClipError):
            error = error or clip
        else:
            votes[clip.own_layout()] += 1
        if votes.total() == 9:
            break
    if not votes:
        raise UserError(f"No clip can be used. {error}.")
    return votes.most_common(1)[0][0]
