"""DataModules: one base for a folder or manifest, and one short file a dataset."""

from slrzoo.data.module import SignData
from slrzoo.data.synthetic import SyntheticSigns

__all__ = ["SignData", "SyntheticSigns"]
