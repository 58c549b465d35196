"""The `landmarks` stream of a clip, in the layout that a model or dataset wants."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from slrzoo.errors import ClipError, UserError
from slrzoo.io.clip import Clip, Source
from slrzoo.io.landmarks import blaming, read_landmarks
from slrzoo.layouts import Layout


@dataclass(frozen=True)
class LandmarkReader:
    """With no `layout`, each clip keeps its own. `aspect` is width / height for files with no frame size."""

    layout: Layout | None = None
    aspect: float | None = None

    def conform(self, clip: Clip) -> Clip:
        clip = clip.in_layout(self.layout or clip.own_layout()).with_aspect(self.aspect)
        if not clip.present.any():
            raise UserError("no signer was found in it")
        return clip

    def read(self, source: Source) -> Clip:
        with blaming(source.path):
            return self.conform(read_landmarks(source))

    def read_all(self, sources: Iterable[Source]) -> Iterator[Clip | ClipError]:
        """Each source's clip, or why it has none, in order."""
        for source in sources:
            try:
                yield self.read(source)
            except ClipError as error:
                yield error
