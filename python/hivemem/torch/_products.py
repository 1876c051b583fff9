"""The matrix products of a linear layer, on a piece of its rows, by the faster of torch's two libraries.

torch multiplies matrices with MKL, which leaves AVX-512 unused on AMD's processors. Its convolutions are oneDNN's,
which are twice as fast there, and a convolution over single pixels is the same product.
"""

from __future__ import annotations

import functools
from pathlib import Path

import torch
from torch.nn.grad import conv2d_weight

# torch gives a convolution over single pixels to oneDNN, with any number of threads, if it has this many images.
_IMAGES = 16
_PIECE_BYTES = 2 << 20
_LEAST_ROWS = 256


@functools.cache
def _is_convolution_faster() -> bool:
    has_wide_vectors = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_wide_vectors and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()


class Products:
    """For a layer whose output has this `width`. Weights are as in `torch.nn.Linear`."""

    def __init__(self, width: int) -> None:
        self._piece_rows = max(_PIECE_BYTES // (4 * max(width, 1)) // _LEAST_ROWS, 1) * _LEAST_ROWS

    def pieces(self, count: int) -> list[slice]:
        """Of so many rows. The output of each stays within the cache."""
        return [slice(first, first + self._piece_rows) for first in range(0, count, self._piece_rows)]

    def _convolves(self, rows: torch.Tensor, weight: torch.Tensor) -> bool:
        """oneDNN generates code for each shape, which pays only for whole pieces."""
        return len(rows) == self._piece_rows and weight.numel() > 0 and _is_convolution_faster()

    def write(self, out: torch.Tensor, rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        """`out = rows @ weight.T + bias`."""
        if self._convolves(rows, weight):
            _images(out).copy_(_convolve(rows, weight, bias))
        elif bias is None:
            torch.mm(rows, weight.t(), out=out)
        else:
            torch.addmm(bias, rows, weight.t(), out=out)

    def add(self, out: torch.Tensor, rows: torch.Tensor, weight: torch.Tensor) -> None:
        """`out += rows @ weight.T`."""
        if self._convolves(rows, weight):
            _images(out).add_(_convolve(rows, weight, None))
        else:
            out.addmm_(rows, weight.t())

    def add_weight_gradient(self, total: torch.Tensor, above: torch.Tensor, rows: torch.Tensor, scale: float) -> None:
        """`total += scale * above.T @ rows`."""
        if self._convolves(rows, total):
            gradient = conv2d_weight(_images(rows), (*total.shape, 1, 1), _images(above))  # type: ignore[no-untyped-call]
            total.add_(gradient[:, :, 0, 0], alpha=scale)
        else:
            total.addmm_(above.t(), rows, alpha=scale)


def _convolve(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    # A backward pass may be started under an autocast that its forward pass was not.
    with torch.autocast("cpu", enabled=False):
        return torch.conv2d(_images(rows), weight[:, :, None, None], bias)


def _images(rows: torch.Tensor) -> torch.Tensor:
    """The same memory, with a pixel for each row and a channel for each column."""
    return rows.view(_IMAGES, -1, _IMAGES, rows.size(1)).permute(0, 3, 1, 2)
