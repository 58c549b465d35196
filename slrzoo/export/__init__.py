"""Models to ONNX files that are checked against their source."""

from slrzoo.export.network import export_onnx

__all__ = ["export_onnx"]
