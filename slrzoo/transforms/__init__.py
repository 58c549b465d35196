"""Batched torch code from raw landmarks to features. Shapes are `[batch, frames, points, 3]`."""
