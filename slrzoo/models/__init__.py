"""LightningModules: one base, and a thin class a family."""

import importlib
from typing import Any

from slrzoo.models.attention_lstm import AttentionLSTM
from slrzoo.models.base import SignModel
from slrzoo.models.conv_transformer import ConvTransformer
from slrzoo.models.fusion import Fusion
from slrzoo.models.general import GeneralEncoder
from slrzoo.models.landmark import LandmarkModel
from slrzoo.models.recognizer import TorchRecognizer
from slrzoo.models.recurrent import Recurrent
from slrzoo.models.stgcn import STGCN
from slrzoo.models.video import I3D, VideoLSTM

__all__ = [
    "I3D",
    "STGCN",
    "AttentionLSTM",
    "ConvTransformer",
    "Fusion",
    "GeneralEncoder",
    "LandmarkModel",
    "Recurrent",
    "SignModel",
    "TorchRecognizer",
    "VideoLSTM",
]


def __getattr__(name: str) -> Any:
    if name == "Classical":  # stored configs name it here, but it lies a layer above
        return importlib.import_module("slrzoo.classical").Classical
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
