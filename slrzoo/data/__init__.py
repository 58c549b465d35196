"""DataModules: one base for a folder or manifest, and one short file a dataset."""

from slrzoo.data.arabsign import ArabSign
from slrzoo.data.asl_signs import AslSigns
from slrzoo.data.embeddings import EmbeddedClips
from slrzoo.data.ethsl import EthSL
from slrzoo.data.karsl import KArSL
from slrzoo.data.module import SignData
from slrzoo.data.synthetic import SyntheticSigns
from slrzoo.data.wlasl import WLASL

__all__ = ["WLASL", "ArabSign", "AslSigns", "EmbeddedClips", "EthSL", "KArSL", "SignData", "SyntheticSigns"]
