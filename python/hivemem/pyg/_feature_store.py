"""PyG's feature store, in shared memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch_geometric.data as pyg

from .._arrays import ArrayLike, members
from .._dataset import Dataset
from .._group import Rank
from .._shards import machines_of
from .._tensor import Tensor
from ._groups import EDGES, Field, Group, fields
from ._together import assemble, find_rank, shard_whole, shared


class FeatureStore(pyg.FeatureStore):
    """Node and edge tensors, once in shared memory for all ranks.

    As in WholeGraph, `put_tensor` is a collective: each rank gives a slice, and the tensor is the slices end to end.
    With an index, the ranks' rows go to those IDs. Once a tensor exists, a put with an index is one rank's push.

    In a homogeneous graph, the group of node tensors is `None` and that of edge tensors is `(None, None)`.
    """

    def __init__(
        self, data: Dataset | None = None, *, frozen: bool = False, sharded: bool = False, rank: Rank | None = None
    ) -> None:
        """A store of a dataset's node and edge tensors, or an empty one.

        What is put in a `frozen` store cannot be pushed to, and loaders gather it ahead of time. `rank` is by default
        this process's place in its hivemem group, among its launcher's processes, or in `torch.distributed`.

        In a `sharded` store the ranks of all machines put each tensor together, and each slice stays on its machine.
        """
        super().__init__()
        self._frozen, self._sharded, self._rank = frozen, sharded, rank
        self._tensors: dict[Field, Tensor] = {}
        if data is not None:
            self._tensors = {field: data[key] for field, key in fields(data).items()}

    def put_whole_tensor(
        self, tensor: ArrayLike | Tensor | None, group_name: Group, attr_name: str, root: int = 0
    ) -> None:
        """Puts the tensor that rank `root` of each machine gives. Every rank calls it, and the others may give `None`.

        A `hivemem.Tensor` is taken as it is. In a sharded store, each machine copies an even range of the rows.
        """
        rank = find_rank(self._rank)
        if self._sharded and rank is not None and (machines := machines_of(rank)) is not None:
            self._tensors[group_name, attr_name] = shard_whole(rank, machines, tensor, root, self._frozen)
            return

        def make() -> Tensor:
            if tensor is None:
                raise TypeError(f"rank {root} must give the tensor {attr_name!r}")
            return tensor if isinstance(tensor, Tensor) else Tensor(tensor, frozen=self._frozen)

        self._tensors[group_name, attr_name] = shared(rank, make, root)

    def update_tensor(self, tensor: ArrayLike, *args: Any, **kwargs: Any) -> bool:
        """Overwrites the rows at the index, or all rows, for every rank. It is no collective."""
        attr = self._tensor_attr_cls.cast(*args, **kwargs)
        has_index = attr.is_set("index") is not False and attr.index is not None
        self._find(attr).push(attr.index if has_index else slice(None), tensor)
        return True

    def _find(self, attr: pyg.TensorAttr) -> Tensor:
        try:
            return self._tensors[attr.group_name, attr.attr_name]
        except KeyError:
            raise KeyError(f"group {attr.group_name!r} has no tensor {attr.attr_name!r}") from None

    def _put_tensor(self, tensor: ArrayLike, attr: pyg.TensorAttr) -> bool:
        field, ids = (attr.group_name, attr.attr_name), attr.index
        if ids is not None and field in self._tensors:
            return self.update_tensor(tensor, attr)
        if isinstance(ids, slice):
            first, step = ids.start or 0, ids.step or 1
            ids = range(first, first + step * np.shape(tensor)[0] if ids.stop is None else ids.stop, step)
        elif ids is not None and np.ndim(ids) == 0:
            ids, tensor = [int(ids)], torch.as_tensor(tensor)[None]
        rows = len(ids) if ids is not None and "bool" in str(getattr(ids, "dtype", "")) else 0
        ids = members(ids, rows) if rows else ids
        rank = find_rank(self._rank)
        self._tensors[field] = assemble(rank, tensor, ids, frozen=self._frozen, rows=rows, sharded=self._sharded)
        return True

    def _get_tensor(self, attr: pyg.TensorAttr) -> torch.Tensor:
        tensor = self._find(attr)
        return tensor.torch() if attr.index is None else tensor._pull(attr.index).torch()

    def _remove_tensor(self, attr: pyg.TensorAttr) -> bool:
        return self._tensors.pop((attr.group_name, attr.attr_name), None) is not None

    def _get_tensor_size(self, attr: pyg.TensorAttr) -> torch.Size | None:
        tensor = self._tensors.get((attr.group_name, attr.attr_name))
        if tensor is None:
            return None
        return torch.Size(tensor.shape if attr.index is None else tensor._ids(attr.index).shape + tensor.shape[1:])

    def get_all_tensor_attrs(self) -> list[pyg.TensorAttr]:
        """All but the edge tensors of a homogeneous graph, since PyG's own loaders would index those by node."""
        return [pyg.TensorAttr(group, name) for group, name in self._tensors if group != EDGES]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rank": None}
