"""The classical heads, as scikit-learn pipelines over one vector a clip."""

from slrzoo.classical.pipeline import fit_pipeline, member_probabilities

__all__ = ["fit_pipeline", "member_probabilities"]
