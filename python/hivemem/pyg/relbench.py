"""RelBench's own loader for recommendation, with its arguments and its batches."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch
from torch_geometric.sampler.base import SubgraphType

from .._group import Rank, check_shard, shard_of
from . import _graphs, _order
from ._loaders import NeighborLoader
from ._sampler import Fanouts, NeighborSampler

__all__ = ["LinkNeighborLoader"]

# The options of a `DataLoader` that are about how batches are made, and not about which seeds they have.
_OF_WORKERS = ("num_workers", "prefetch_factor", "pin_memory", "timeout", "generator")


class LinkNeighborLoader(torch.utils.data.DataLoader[Any]):
    """`relbench.modeling.loader.LinkNeighborLoader`. It also takes a `hivemem.Dataset`, and the `shard` of a rank.

    Each item is three batches, all sampled at the sources' times: of the sources, of one true destination of each, and of
    as many random destinations. Row `i` of the sparse matrix in `dst_nodes` has the true destinations of source `i`. With
    `share_same_time`, a batch's sources have one time, and those that fill no batch are left out of the epoch.
    """

    def __init__(
        self,
        data: _graphs.Input,
        num_neighbors: Fanouts,
        src_nodes: tuple[str, torch.Tensor],
        dst_nodes: tuple[str, torch.Tensor],
        num_dst_nodes: int,
        src_time: torch.Tensor | None = None,
        share_same_time: bool = False,
        subgraph_type: SubgraphType | str = "directional",
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        *,
        shard: Rank | tuple[int, int] | None = None,
        strictly_before: bool = False,
        time_window: float | timedelta | None = None,
        **kwargs: Any,
    ) -> None:
        self.data, self.src_nodes, self.dst_nodes, self.num_dst_nodes = data, src_nodes, dst_nodes, num_dst_nodes
        self.src_time, self.share_same_time = src_time, share_same_time
        self.src_node_type, self.dst_node_type = src_nodes[0], dst_nodes[0]
        self._destinations = _checked_destinations(dst_nodes[1], len(src_nodes[1]))
        modes = subgraph_type, False, True, temporal_strategy, time_attr
        self._sampler = NeighborSampler(
            data, num_neighbors, *modes, strictly_before=strictly_before, time_window=time_window
        )
        self._of_workers = {name: kwargs[name] for name in _OF_WORKERS if name in kwargs}

        kwargs = {name: value for name, value in kwargs.items() if name not in ("dataset", "collate_fn")}
        if share_same_time or shard is not None:
            place = (0, 1) if shard is None else shard_of(shard)
            dealing = kwargs.pop("batch_size", 1), kwargs.pop("shuffle", False), kwargs.pop("drop_last", False)
            if not share_same_time:
                kwargs["batch_sampler"] = _order.Share(src_nodes[1], None, place, dealing, kwargs.get("generator"))
            elif src_time is None:
                raise ValueError("share_same_time batches the sources by their times, so it needs src_time")
            else:
                kwargs |= {
                    "sampler": None,
                    "batch_sampler": _SameTimes(src_time, dealing[0], place, kwargs.get("generator")),
                }
        super().__init__(range(len(src_nodes[1])), **kwargs)  # type: ignore[arg-type]
        self._loader(*src_nodes, [])

    def _loader(self, node_type: str, nodes: torch.Tensor, batches: list[torch.Tensor]) -> NeighborLoader:
        times = None if self._sampler.time_attr is None else self.src_time
        return NeighborLoader(
            self.data,
            self._sampler.num_neighbors,
            (node_type, nodes),
            times,
            time_attr=self._sampler.time_attr,
            neighbor_sampler=self._sampler,
            input_id=nodes,
            batch_sampler=batches,
            **self._of_workers,
        )

    def __iter__(self) -> Iterator[tuple[Any, Any, Any]]:  # type: ignore[override]
        batches, (starts, true), count = list(_order.positions(self)), self._destinations, len(self.src_nodes[1])
        drawn = torch.randint(1 << 62, (count,), generator=self.generator)
        positives = true[starts[:-1] + drawn % starts.diff()]
        negatives = torch.randint(self.num_dst_nodes, (count,), generator=self.generator)
        seeds = [self.src_nodes, (self.dst_node_type, positives), (self.dst_node_type, negatives)]
        return zip(*(self._loader(*of, batches) for of in seeds), strict=True)


def _checked_destinations(matrix: torch.Tensor, sources: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Where each source's true destinations start, and all of them."""
    if matrix.layout != torch.sparse_csr or len(matrix) != sources:
        raise ValueError(f"dst_nodes takes a sparse CSR matrix with a row for each of {sources} sources")
    starts = matrix.crow_indices().cpu().long()
    if len(lacking := (starts.diff() == 0).nonzero()):
        raise ValueError(f"{len(lacking)} sources have no true destination, such as the one in row {int(lacking[0])}")
    return starts, matrix.col_indices().cpu().long()


class _SameTimes:
    """A batch sampler whose batches are full, and each of one time. All shares have the same number."""

    def __init__(self, times: torch.Tensor, batch_size: int, place: tuple[int, int], generator: Any) -> None:
        index, count = place
        if not 0 <= index < count or batch_size < 1:
            raise ValueError(f"there is no shard {index} of {count} with batches of {batch_size}")
        groups = times.argsort(stable=True).split(times.unique(return_counts=True)[1].tolist())
        self._groups = [(rows[index::count], len(rows) // (count * batch_size)) for rows in groups]
        self._batch_size, self._place, self._generator = batch_size, place, generator

    def __len__(self) -> int:
        return sum(batches for _, batches in self._groups)

    def __iter__(self) -> Iterator[torch.Tensor]:
        check_shard(self._place)
        all_batches: list[torch.Tensor] = []
        for rows, batches in self._groups:
            shuffled = rows[torch.randperm(len(rows), generator=self._generator)]
            all_batches += shuffled[: batches * self._batch_size].view(batches, self._batch_size)
        return (all_batches[at] for at in torch.randperm(len(all_batches), generator=self._generator).tolist())
