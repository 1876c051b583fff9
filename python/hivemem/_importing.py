"""From users' files to a dataset."""

from __future__ import annotations

import json
import os
import pathlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from . import _native
from ._arrays import DTypeLike, dtype_name
from ._import_spec import ImportSpec, spec_from_json
from ._keys import EdgeType, Key, inward, outward

Path: TypeAlias = str | os.PathLike[str]
Column: TypeAlias = str | int
Format: TypeAlias = Literal[
    "text",
    "parquet",
    "mtx",
    "metis",
    "arrays",
    "ogb",
    "graphbolt",
    "graphml",
    "tu",
    "gnn-benchmark",
    "heterophilous",
    "dgl",
    "tables",
]
IdRule: TypeAlias = Literal["auto", "keep", "renumber", "text"]
_ROLES = ("source", "destination", "relation", "weight", "time", "id", "label", "features", "classes", "ignore")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read an edge list or a node table. Whatever is not given is told from the file.

    A column is chosen by its name in any case, or by its position from 1, or from -1 for the last. `"2-40"` is a range.
    """

    source: Column | None = None
    """The column of an edge list with the node that each edge leaves."""
    destination: Column | None = None
    """The column with the node that each edge enters."""
    relation: Column | None = None
    """The column whose values become edge types."""
    weight: Column | None = None
    """The column that becomes the edge tensor `weight`."""
    time: Column | None = None
    """The column of numbers or dates that becomes the tensor `time`."""
    id: Column | None = None
    """The column of a node table with the nodes' IDs."""
    label: Column | None = None
    """The column of a node table that becomes `y`."""
    features: Sequence[Column] = ()
    """The columns of a node table that become `x`. Any other then gets a tensor of its own."""
    classes: Sequence[Column] = ()
    """Columns whose cells are names of classes, though they look like numbers or dates."""
    ignore: Sequence[Column] = ()
    """Columns not to read."""
    header: bool | None = None
    """Whether the table has a header."""
    delimiter: str | None = None
    """The character between cells."""
    skip_lines: int = 0
    """How many lines at the top are not part of the table."""
    comments: str | None = None
    """The characters that begin a comment line."""
    decimal: Literal[".", ","] | None = None
    """The mark before a number's fraction."""
    time_format: str | None = None
    """How dates are written, such as `"%d/%m/%Y"`."""
    missing: Sequence[str] | None = None
    """Words that stand for a missing value. Among classes they replace the usual ones, such as `N/A` and `NULL`."""
    transpose: bool = False
    """Whether each line of an edge list is a column, as when an edge index is saved as two long rows."""
    no_ids: bool = False
    """Whether a node table has no column of IDs, so that its rows are the nodes 0, 1, 2 and so on."""

    def _native(self) -> dict[str, object]:
        columns = []
        for role in _ROLES:
            given = getattr(self, role)
            chosen = () if given is None else [given] if isinstance(given, str | int) else given
            columns += [(role, str(column)) for column in chosen]
        missing = [self.missing] if isinstance(self.missing, str) else self.missing
        return vars(self) | {"columns": columns, "missing": missing}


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
    """The number of nodes of each type."""
    edge_types: dict[EdgeType, int]
    """The number of edges of each type."""
    tensors: list[Key]
    """The keys of the dataset's tensors."""
    added_edges: int
    """How many reverse edges were added."""
    dropped_loops: int
    """How many edges `drop_loops` left out."""
    dropped_duplicates: int
    """How many edges `drop_duplicates` left out."""
    dropped_dangling: int
    """The references of related tables that led to no row, and were left out."""
    files: list[FileReport]
    """How each file was read."""
    notes: list[str]
    """What was passed over or should be checked."""
    spec: ImportSpec
    """What the files were taken to mean."""


def import_dataset(
    sources: Path | Sequence[Path],
    out: Path,
    *,
    nodes: Path | Mapping[str, Path] | None = None,
    format: Format | None = None,
    edge_options: TableOptions | None = None,
    node_options: TableOptions | None = None,
    node_types: str | tuple[str, str] | None = None,
    allow_missing_nodes: bool = False,
    ids: IdRule = "auto",
    ids_from: Path | None = None,
    dtypes: Mapping[Key, DTypeLike] | None = None,
    undirected: bool = False,
    directed: bool = False,
    drop_loops: bool = False,
    drop_duplicates: bool = False,
    drop_dangling: bool = False,
    force: bool = False,
) -> ImportReport:
    """Imports files as a dataset in the folder `out`, as `hivemem import` does, and returns a report.

    `sources` are edge lists, a YAML schema of related tables, matrices, arrays, or a folder of OGB, GraphBolt or DGL.
    `nodes` is a table of IDs, features and labels, or maps node types to such tables. `edge_options` and `node_options`
    choose their columns, where the names do not tell.

    `undirected` adds the reverse of each edge, and `ids_from` keeps the numbering of an earlier import. A file that can
    be read in two ways is a `ValueError` that names the option to pass. If the import fails, `out` is left as it was,
    and only `force` replaces a dataset that is there. Open the result with `Dataset.open(out)`.
    """
    options = _native_options(locals())
    node_counts, edge_counts, keys, changes, files, notes, spec = _native.import_dataset(options, out)
    added, loops, duplicates, dangling = changes
    return ImportReport(
        node_types=dict(node_counts),
        edge_types=dict(edge_counts),
        tensors=[*map(outward, keys)],
        added_edges=added,
        dropped_loops=loops,
        dropped_duplicates=duplicates,
        dropped_dangling=dangling,
        files=[FileReport(path=path, read_as=read_as, columns=dict(columns)) for path, read_as, columns in files],
        notes=notes,
        spec=spec_from_json(json.loads(spec)),
    )


def import_spec(
    sources: Path | Sequence[Path],
    *,
    nodes: Path | Mapping[str, Path] | None = None,
    format: Format | None = None,
    edge_options: TableOptions | None = None,
    node_options: TableOptions | None = None,
    node_types: str | tuple[str, str] | None = None,
    allow_missing_nodes: bool = False,
    ids: IdRule = "auto",
    ids_from: Path | None = None,
    dtypes: Mapping[Key, DTypeLike] | None = None,
    undirected: bool = False,
    directed: bool = False,
    drop_loops: bool = False,
    drop_duplicates: bool = False,
    drop_dangling: bool = False,
    force: bool = False,
) -> ImportSpec:
    """What `import_dataset` takes the files to mean with these options, as `hivemem import --dry-run` says it.

    It looks at the top of each table, and writes nothing.
    """
    return spec_from_json(json.loads(_native.import_spec(_native_options(locals()))))


def _native_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `import_dataset` or `import_spec`, as the extension takes them."""
    sources, nodes, node_types = arguments["sources"], arguments["nodes"], arguments["node_types"]
    tables = nodes.items() if isinstance(nodes, Mapping) else [] if nodes is None else [(None, nodes)]
    return arguments | {
        "sources": [sources] if isinstance(sources, str | os.PathLike) else list(sources),
        "nodes": list(tables),
        "node_types": (node_types, node_types) if isinstance(node_types, str) else node_types,
        "edge_options": (arguments["edge_options"] or TableOptions())._native(),
        "node_options": (arguments["node_options"] or TableOptions())._native(),
        "dtypes": [(inward(key), dtype_name(dtype)) for key, dtype in (arguments["dtypes"] or {}).items()],
    }
