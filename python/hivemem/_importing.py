"""From users' files to a dataset."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from . import _native
from ._arrays import DTypeLike, dtype_name
from ._keys import EdgeType, Key, inward, outward

Path: TypeAlias = str | os.PathLike[str]
Column: TypeAlias = str | int


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read an edge list or a node table. Whatever is not given is told from the file.

    A column is chosen by its name in any case, or by its position from 1, or from -1 for the last.
    """

    source: Column | None = None
    destination: Column | None = None
    relation: Column | None = None
    weight: Column | None = None
    time: Column | None = None
    id: Column | None = None
    label: Column | None = None
    classes: Sequence[Column] = ()
    """Columns whose cells are names of classes, though they look like numbers or dates."""
    ignore: Sequence[Column] = ()
    header: bool | None = None
    delimiter: str | None = None
    skip_lines: int = 0
    comments: str | None = None
    decimal: Literal[".", ","] | None = None
    time_format: str | None = None

    def _native(self) -> dict[str, object]:
        columns = []
        for role in ("source", "destination", "relation", "weight", "time", "id", "label", "classes", "ignore"):
            given = getattr(self, role)
            chosen = () if given is None else [given] if isinstance(given, str | int) else given
            columns += [(role, str(column)) for column in chosen]
        return vars(self) | {"columns": columns}


@dataclass(frozen=True, kw_only=True)
class FileReport:
    """How a file or a folder was read. Its texts are for people, and their wording may change."""

    path: pathlib.Path
    read_as: str
    columns: dict[str, str]
    """What each column of a table, or a run of them, was taken for."""


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    """What `import_dataset` read and wrote."""

    node_types: dict[str, int]
    edge_types: dict[EdgeType, int]
    tensors: list[Key]
    added_edges: int
    dropped_loops: int
    dropped_duplicates: int
    files: list[FileReport]
    notes: list[str]
    """What was guessed or passed over."""


def import_dataset(
    sources: Path | Sequence[Path],
    out: Path,
    *,
    nodes: Path | Mapping[str, Path] | None = None,
    format: Literal["text", "parquet", "mtx", "metis", "arrays", "ogb", "graphbolt"] | None = None,
    edge_options: TableOptions | None = None,
    node_options: TableOptions | None = None,
    node_types: tuple[str, str] | None = None,
    allow_missing_nodes: bool = False,
    ids: Literal["auto", "keep", "renumber", "text"] = "auto",
    ids_from: Path | None = None,
    dtypes: Mapping[Key, DTypeLike] | None = None,
    undirected: bool = False,
    drop_loops: bool = False,
    drop_duplicates: bool = False,
    force: bool = False,
) -> ImportReport:
    """Writes a dataset to the folder `out`, as `hivemem import` does. If that fails, the folder is as it was.

    `sources` are edge lists, matrices, arrays, or a folder of OGB or GraphBolt. `nodes` is a table of IDs, features and
    labels, or maps node types to such. Errors name options by the command's flags.
    """
    tables = nodes.items() if isinstance(nodes, Mapping) else [] if nodes is None else [(None, nodes)]
    options = {
        "sources": [sources] if isinstance(sources, str | os.PathLike) else list(sources),
        "nodes": list(tables),
        "format": format,
        "edge_options": (edge_options or TableOptions())._native(),
        "node_options": (node_options or TableOptions())._native(),
        "node_types": node_types,
        "allow_missing_nodes": allow_missing_nodes,
        "ids": ids,
        "ids_from": ids_from,
        "dtypes": [(inward(key), dtype_name(dtype)) for key, dtype in (dtypes or {}).items()],
        "undirected": undirected,
        "drop_loops": drop_loops,
        "drop_duplicates": drop_duplicates,
        "force": force,
    }
    node_counts, edge_counts, keys, (added, loops, duplicates), files, notes = _native.import_dataset(options, out)
    return ImportReport(
        node_types=dict(node_counts),
        edge_types=dict(edge_counts),
        tensors=[*map(outward, keys)],
        added_edges=added,
        dropped_loops=loops,
        dropped_duplicates=duplicates,
        files=[FileReport(path=path, read_as=read_as, columns=dict(columns)) for path, read_as, columns in files],
        notes=notes,
    )
