"""Datasets with no torch. A `Corpus` lists clips, and opens into a `SignDataset`, which reads them."""

from slrzoo.datasets.arabsign import ArabSign
from slrzoo.datasets.asl_signs import AslSigns
from slrzoo.datasets.concatenated import Concatenated
from slrzoo.datasets.corpus import Corpus
from slrzoo.datasets.dataset import SignDataset
from slrzoo.datasets.ethsl import EthSL
from slrzoo.datasets.karsl import KArSL
from slrzoo.datasets.synthetic import SyntheticSigns
from slrzoo.datasets.wlasl import WLASL

__all__ = [
    "WLASL",
    "ArabSign",
    "AslSigns",
    "Concatenated",
    "Corpus",
    "EthSL",
    "KArSL",
    "SignDataset",
    "SyntheticSigns",
]
