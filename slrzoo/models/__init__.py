"""LightningModules: one base, and a thin class a family."""

from slrzoo.models.base import SignModel
from slrzoo.models.landmark import LandmarkModel
from slrzoo.models.recognizer import TorchRecognizer
from slrzoo.models.recurrent import Recurrent

__all__ = ["LandmarkModel", "Recurrent", "SignModel", "TorchRecognizer"]
