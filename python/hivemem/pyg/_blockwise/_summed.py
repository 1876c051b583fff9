"""What a batch has in place of its last hop, where its loader was given a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from ...torch._adjacency import Adjacency
from .._groups import Group
from ._edges import Edges, NeedsLastHopError, SumKind

_SAMPLED_ROWS = 256
ATTRIBUTE = "_summed"
"""It is kept beside a batch's stores, so that it is no attribute of the graph."""


@dataclass
class SummedEdges:
    """All the sampled edges of one type, by destination."""

    sizes: tuple[int, int]
    indptr: torch.Tensor
    places: torch.Tensor
    """Of their sources among the batch's nodes, or else the number of those."""
    weights: torch.Tensor | None
    attributes: set[str]
    """The names of what the edges of another batch would have."""
    sums: dict[SumKind, torch.Tensor] = field(default_factory=dict)
    """Of the sources' `x`, with a row for each destination."""

    def edges(self, group: Group, device: torch.device) -> Edges:
        adjacency = Adjacency(self.indptr, self.places, self.sizes[0] + 1)
        return Edges(
            group, self.sizes, lambda: adjacency, None, None if self.weights is None else self.weights.to(device)
        )


class Summed:
    def __init__(self, edges: dict[Group, SummedEdges], features: dict[Group, torch.Tensor]) -> None:
        """The sums are of the same data as the batch's `features`, and so hold only while those are unchanged."""
        self.edges = edges
        # Torch does not count the writes to a tensor that was made for inference.
        self._features = {group: x.clone() if x.is_inference() else x for group, x in features.items()}
        self._versions = self._count_writes()
        # Nor does it count those through NumPy or `.data`.
        self._samples = {group: _some_rows(x).clone() for group, x in features.items()}

    def _count_writes(self) -> list[int]:
        return [0 if x.is_inference() else x._version for x in self._features.values()]

    def check(self, stores: Mapping[Group, Any]) -> None:
        """Raises unless the batch is as it was made, though it may have been moved or converted."""
        is_unwritten = self._versions == self._count_writes()
        for group, then in self._features.items():
            now = stores[group].get("x")
            if not (is_unwritten and _is_same(now, then) and _is_same(_some_rows(then), self._samples[group])):
                raise NeedsLastHopError("batch.x has been changed")
            if now.requires_grad and torch.is_grad_enabled():
                raise NeedsLastHopError("batch.x needs gradients")
        for group in self.edges:
            for name in "edge_index", "adj_t", "edge_weight", "edge_attr", "edge_type":
                if name in stores.get(group, ()):
                    raise NeedsLastHopError(f"batch.{name} has been set")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_versions": self._versions == self._count_writes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy has counts of its own."""
        vars(self).update(state)
        self._versions = self._count_writes() if state["_versions"] else []


def _some_rows(x: torch.Tensor) -> torch.Tensor:
    return x[:: len(x) // _SAMPLED_ROWS + 1]


def _is_same(now: Any, then: torch.Tensor) -> bool:
    if now is then or not isinstance(now, torch.Tensor) or now.shape != then.shape:
        return now is then
    return now.is_meta or torch.allclose(now, then.to(now.device, now.dtype), 0, 0, equal_nan=True)
