"""LightningModules: one base, and a thin class a family."""

from slrzoo.models.attention_lstm import AttentionLSTM
from slrzoo.models.base import SignModel
from slrzoo.models.classical import Classical
from slrzoo.models.conv_transformer import ConvTransformer
from slrzoo.models.fusion import Fusion
from slrzoo.models.landmark import LandmarkModel
from slrzoo.models.recognizer import TorchRecognizer
from slrzoo.models.recurrent import Recurrent
from slrzoo.models.stgcn import STGCN
from slrzoo.models.video import I3D

__all__ = [
    "I3D",
    "STGCN",
    "AttentionLSTM",
    "Classical",
    "ConvTransformer",
    "Fusion",
    "LandmarkModel",
    "Recurrent",
    "SignModel",
    "TorchRecognizer",
]
