"""The classical heads, as scikit-learn pipelines over one vector a clip."""

from slrzoo.classical.embeddings import EmbeddedClips
from slrzoo.classical.model import Classical

__all__ = ["Classical", "EmbeddedClips"]
