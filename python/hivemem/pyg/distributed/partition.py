"""Writing a partition folder in PyG's layout."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
import torch_geometric.data as pyg
from torch_geometric.sampler.utils import sort_csc

from ... import _native
from ..._keys import EdgeType
from .. import _graphs
from .._convert import domain_in
from .._groups import edge_type_of, group_of, node_type_of
from ._folder import META, load_partition_info, map_file

__all__ = ["Partitioner", "load_partition_info"]


class Partitioner:
    """Cuts a graph into parts with `Dataset.partition`, whatever `recursive` says. An edge goes with its destination.

    The folder has PyG's layout, and every node and edge tensor.
    """

    def __init__(
        self, data: pyg.Data | pyg.HeteroData, num_parts: int, root: str | os.PathLike[str], recursive: bool = False
    ) -> None:
        if not isinstance(data, pyg.Data | pyg.HeteroData):
            raise TypeError(f"a Partitioner takes a Data or a HeteroData, not {type(data).__name__}")
        if num_parts < 1:
            raise ValueError(f"a graph has at least 1 part, not {num_parts}")
        self.data, self.num_parts, self.root, self.recursive = data, num_parts, root, recursive

    @property
    def is_hetero(self) -> bool:
        """Whether the data is a `HeteroData`."""
        return isinstance(self.data, pyg.HeteroData)

    @property
    def node_types(self) -> list[str] | None:
        """The data's node types, or `None` if it is homogeneous."""
        return self.data.node_types if self.is_hetero else None

    @property
    def edge_types(self) -> list[EdgeType] | None:
        """The data's edge types, or `None` if it is homogeneous."""
        return self.data.edge_types if self.is_hetero else None

    def generate_partition(self) -> None:
        """Writes the folder. An earlier partition there stays as it is until all the new files have been written."""
        root = Path(self.root)
        with closing(_native.StagedFolder(root)) as staged:
            paths: list[Path] = []
            for path, contents in self._files(root):
                with open(staged.create_file(str(len(paths)), path), "wb") as file:
                    if path.name == META:
                        file.write(json.dumps(contents).encode())
                    else:
                        torch.save(contents, file)
                    file.flush()
                    os.fsync(file.fileno())
                paths.append(path)
            # A folder is read only while it has this file, which comes last, so no mixture ever seems whole.
            (root / META).unlink(missing_ok=True)
            for number, path in enumerate(paths):
                staged.move_file(str(number), path)

    def _files(self, root: Path) -> Iterator[tuple[Path, object]]:
        graph = _graphs.bare(_graphs.of_data(self.data).value)
        book = graph.partition(self.num_parts).book
        owners: dict[Any, torch.Tensor] = {
            of: torch.from_numpy(book.nodes(of).owners()).long() for of in graph.node_types
        }
        nodes = {node_type_of(store._key): _tensors(store, "node") for store in self.data.node_stores}
        node_offsets = list(accumulate(graph.node_types.values(), initial=0))[:-1]
        edge_offsets = dict(zip(graph.edge_types, accumulate(graph.edge_types.values(), initial=0), strict=False))
        edges = {edge_type_of(store._key): store for store in self.data.edge_stores}
        ends = {of: _graphs._edges_of(store).ends() for of, store in edges.items()}
        edge_owners: dict[Any, torch.Tensor] = {of: owners[of[2]][col] for of, (_, col) in ends.items()}

        for part in range(self.num_parts):
            files: dict[str, dict[Any, Any]] = {"graph": {}, "node_feats": {}, "edge_feats": {}}
            for (node_type, tensors), offset in zip(nodes.items(), node_offsets, strict=True):
                ids = (owners[node_type] == part).nonzero().view(-1)
                rows = {name: values[ids] for name, values in tensors.items() if name != "time"}
                files["node_feats"][node_type] = {"global_id": ids + offset, "id": ids, "feats": rows}
                if "time" in tensors:
                    files["node_feats"][node_type]["time"] = tensors["time"]
            for of, (row, col) in ends.items():
                ids, tensors = (edge_owners[of] == part).nonzero().view(-1), _tensors(edges[of], "edge")
                times = tensors.pop("edge_time", tensors.get("time"))
                by = (nodes[of[0]].get("time"), None) if times is None else (None, times[ids])
                row, col, order = sort_csc(row[ids].long().cpu(), col[ids].long().cpu(), *by)
                ids, size = ids[order], (len(owners[of[0]]), len(owners[of[2]]))
                files["graph"][of] = {"edge_id": ids + edge_offsets[of], "row": row, "col": col, "size": size}
                rows = {name: values[ids] for name, values in tensors.items()}
                files["edge_feats"][of] = {"global_id": ids, "feats": rows}
                if times is not None:
                    files["edge_feats"][of]["edge_time"] = times[ids]
            for name, by_type in files.items():
                by_group = {group_of(of, True): contents for of, contents in by_type.items()}
                yield root / f"part_{part}" / f"{name}.pt", by_group if self.is_hetero else by_group.popitem()[1]

        for members, parts in (owners | edge_owners).items():
            yield map_file(root, members, self.is_hetero), parts
        meta: dict[str, Any] = {
            "num_parts": self.num_parts,
            "node_types": self.node_types,
            "edge_types": self.edge_types,
        }
        meta |= {"node_offset": node_offsets if self.is_hetero else None, "is_hetero": self.is_hetero}
        yield root / META, meta | {"is_sorted": True}


def _tensors(store: Any, domain: str) -> dict[str, torch.Tensor]:
    """Those that have a row for each member."""
    return {
        name: values.detach().cpu()
        for name, values in store.items()
        if isinstance(values, torch.Tensor) and values.layout == torch.strided and name != "edge_index"
        if domain_in(store, name) == domain and store._parent().__cat_dim__(name, values, store) in (0, -values.ndim)
    }
