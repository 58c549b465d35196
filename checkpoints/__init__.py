"""Pretrained models, each with a card."""
