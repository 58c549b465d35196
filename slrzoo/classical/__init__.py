"""The classical heads, as scikit-learn pipelines over one vector a clip."""

from slrzoo.classical.embeddings import EmbeddedClips
from slrzoo.classical.model import Classical
from slrzoo.classical.pipeline import fit_pipeline, member_probabilities

__all__ = ["Classical", "EmbeddedClips", "fit_pipeline", "member_probabilities"]
