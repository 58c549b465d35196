"""Presets, shipped as the package `slrzoo.configs`."""
