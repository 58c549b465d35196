"""Derive the streams that a model reads from what a clip holds."""
