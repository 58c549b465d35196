"""Cameras and windows: live recognition, and recording a dataset. No torch."""
