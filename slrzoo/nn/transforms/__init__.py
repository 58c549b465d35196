"""Batched torch code from raw landmarks to features.

Raw landmarks are `[batch, frames, points, 3]`. Once sampled they become *points*:
`[3, points, batch, frames]`, NaN where missing. In that order choosing a point copies whole
rows, and arithmetic runs along the long axes, which makes preprocessing several times faster.
"""
