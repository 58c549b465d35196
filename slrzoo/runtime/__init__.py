"""Prediction with no torch."""

from slrzoo.runtime.recognizer import Prediction, Recognizer

__all__ = ["Prediction", "Recognizer"]
