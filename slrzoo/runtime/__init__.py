"""Prediction with no torch."""

from slrzoo.runtime.recognizer import Calibration, Prediction, Recognizer

__all__ = ["Calibration", "Prediction", "Recognizer"]
