"""Recognise isolated signs: train, score by a named protocol, export and predict."""

from slrzoo.errors import UserError
from slrzoo.loading import load

__version__ = "0.1.0.dev0"
__all__ = ["UserError", "load"]
