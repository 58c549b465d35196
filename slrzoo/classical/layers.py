"""Fitted classical models as tensor code, from `[batch, columns]` to probabilities.

A spec is a `kind` with that module's tensors and settings, and the specs of its `parts`.
"""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from slrzoo.errors import unknown

Spec = dict[str, Any]


class _Head(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.parts = nn.ModuleList(map(build_head, spec.get("parts", [])))
        for name in inspect.get_annotations(type(self)):
            if isinstance(value := spec[name], Tensor):
                self.register_buffer(name, value, persistent=False)
            else:
                setattr(self, name, value)


def _squares(rows: Tensor) -> Tensor:
    return (rows**2).sum(1)


def _squared_distances(rows: Tensor, others: Tensor, their_squares: Tensor) -> Tensor:
    return _squares(rows)[:, None] - 2 * rows @ others.T + their_squares


class Scaled(_Head):
    width: int
    columns: Tensor
    filler: Tensor
    scale: Tensor
    shift: Tensor

    def forward(self, rows: Tensor) -> Tensor:
        kept = rows.index_select(1, self.columns)
        return self.parts[0](torch.where(kept.isfinite(), kept, self.filler) * self.scale + self.shift)


class Trees(_Head):
    """A node goes to its first branch if its `column` is at `most` its threshold.

    A leaf adds `weight` times its `row` of the `table`. With a `bias` the sums are logits.
    """

    roots: Tensor
    depth: int
    branches: Tensor
    column: Tensor
    most: Tensor
    row: Tensor
    weight: Tensor
    table: Tensor
    bias: Tensor | None

    def forward(self, rows: Tensor) -> Tensor:
        zeros = torch.zeros_like(rows[:, :1])
        nodes = self.roots + zeros.long()
        for _ in range(self.depth):
            beyond = rows.gather(1, self.column[nodes]) > self.most[nodes]
            nodes = self.branches.flatten()[2 * nodes + beyond.long()]
        sums = (zeros + torch.zeros_like(self.table[:, 0])).scatter_add(
            1, self.row[nodes], self.weight[nodes]
        ) @ self.table
        return sums if self.bias is None else (sums + self.bias).softmax(1)


class Svm(_Head):
    """`members` lists each class's support vectors, and `weights` are theirs against each other class."""

    radial: bool
    centre: Tensor
    scale: float
    support: Tensor
    members: Tensor
    weights: Tensor
    offsets: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.squares = nn.Buffer(_squares(self.support), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        rows = (rows - self.centre) * self.scale
        if self.radial:
            kernel = (-_squared_distances(rows, self.support, self.squares)).exp()
        else:
            kernel = rows @ self.support.T
        support = (kernel.T[self.members].transpose(1, 2) @ self.weights).transpose(0, 1)
        losses = functional.softplus(support.transpose(1, 2) - support - self.offsets)
        return (-losses.sum(2)).softmax(1)


class Neighbours(_Head):
    rows: Tensor
    votes: Tensor
    count: int

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.squares = nn.Buffer(_squares(self.rows), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        nearest = (-_squared_distances(rows, self.rows, self.squares)).topk(self.count, 1)[1]
        return self.votes[nearest].mean(1)


class Vote(_Head):
    weights: Tensor | None

    def forward(self, rows: Tensor) -> Tensor:
        members = torch.stack([part(rows) for part in self.parts], 2)
        if self.weights is not None:
            return members @ self.weights / self.weights.sum()
        votes = torch.zeros_like(members).scatter(
            1, members.argmax(1, keepdim=True), torch.ones_like(members[:, :1])
        )
        return (votes.sum(2) + members.mean(2)) / (len(self.parts) + 1)


class Stack(_Head):
    def forward(self, rows: Tensor) -> Tensor:
        *bases, final = self.parts
        return final(torch.cat([rows, *(base(rows) for base in bases)], 1))


_KINDS = {head.__name__.lower(): head for head in (Scaled, Trees, Svm, Neighbours, Vote, Stack)}


def build_head(spec: Spec) -> nn.Module:
    if spec["kind"] not in _KINDS:
        raise unknown("classical model", spec["kind"], _KINDS)
    return _KINDS[spec["kind"]](spec)
