"""The model families in PyTorch: dpt's tensor names, shapes and initial distributions are these."""

from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn


def linears(widths: list[int]) -> nn.ModuleList:
    return nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))


def through(layers: nn.ModuleList, x: Tensor) -> Tensor:
    for layer in layers[:-1]:
        x = F.relu(layer(x))
    return layers[-1](x)


class Autoencoder(nn.Module):
    """Mirrored dense stacks. The latent layer and the output have no activation."""

    def __init__(self, features: int, widths: list[int]) -> None:
        super().__init__()
        self.encoder = linears([features, *widths])
        self.decoder = linears([*reversed(widths), features])

    def embed(self, x: Tensor) -> Tensor:
        return through(self.encoder, x.flatten(1))

    def forward(self, x: Tensor) -> Tensor:
        return through(self.decoder, self.embed(x))


class Mlp(nn.Module):
    def __init__(self, features: int, widths: list[int], outputs: int, dropout: float) -> None:
        super().__init__()
        self.hidden = linears([features, *widths])
        self.head = nn.Linear(widths[-1], outputs)
        self.dropout = dropout

    def embed(self, x: Tensor) -> Tensor:
        x = x.flatten(1)
        for layer in self.hidden:
            x = F.dropout(F.relu(layer(x)), self.dropout, self.training)
        return x

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.embed(x))
