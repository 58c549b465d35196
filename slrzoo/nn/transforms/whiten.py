"""Standardise and decorrelate the columns of `[batch, frames, width]`."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from slrzoo.nn.transforms.points import full_precision

# Floors for a column's deviation and for a direction's variance, so that noise is not blown up.
_LEAST_DEVIATION, _LEAST_VARIANCE = 0.01, 0.03


class Whiten(nn.Module):
    """ZCA whitening: a fixed affine map, which is the identity until `fit`.

    Coordinates move together, so a hand's shape is a tiny part of their variance and is learnt very slowly.
    """

    mean: Tensor
    matrix: Tensor
    fitted: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("matrix", torch.eye(width))
        self.register_buffer("fitted", torch.tensor(False))

    def fit(self, batches: Iterable[Tensor]) -> None:
        count, total, products = (
            0,
            torch.zeros_like(self.mean).double(),
            torch.zeros_like(self.matrix).double(),
        )
        for batch in batches:
            rows = batch.flatten(0, 1).double()
            count, total, products = count + len(rows), total + rows.sum(0), products.addmm_(rows.T, rows)
        mean = total / count
        covariance = products / count - torch.outer(mean, mean)
        # A column that never varies in training is left out.
        varied = (covariance.diagonal() > 1e-10).nonzero()
        covariance = covariance[varied, varied.T]
        scale = 1 / (covariance.diagonal().sqrt() + _LEAST_DEVIATION)
        variances, directions = torch.linalg.eigh(covariance * torch.outer(scale, scale))
        gains = (variances + _LEAST_VARIANCE).rsqrt()
        gains /= (variances * gains**2).mean().sqrt()  # for a mean variance of 1
        self.matrix.zero_()[varied, varied.T] = (scale[:, None] * directions * gains @ directions.T).float()
        self.mean.copy_(mean)
        self.fitted.fill_(True)

    @full_precision
    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.matrix
