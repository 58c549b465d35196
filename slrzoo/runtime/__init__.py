"""Prediction with no torch."""

from slrzoo.runtime.answers import Calibration, Prediction, answer_fields, is_sure
from slrzoo.runtime.recognizer import Recognizer

__all__ = ["Calibration", "Prediction", "Recognizer", "answer_fields", "is_sure"]
