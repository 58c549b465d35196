"""Recognise isolated signs: train, score by a named protocol, export and predict."""

from slrzoo.api import (
    Run,
    benchmark,
    benchmark_shots,
    calibrate,
    create_model,
    evaluate,
    export_onnx,
    fit,
    list_models,
    tune,
)
from slrzoo.errors import UserError
from slrzoo.loading import load
from slrzoo.user_code import import_user_code

__version__ = "0.1.0.dev0"
__all__ = [
    "Run",
    "UserError",
    "benchmark",
    "benchmark_shots",
    "calibrate",
    "create_model",
    "evaluate",
    "export_onnx",
    "fit",
    "import_user_code",
    "list_models",
    "load",
    "tune",
]
