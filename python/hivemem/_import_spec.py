"""What an import takes its files to mean."""

from __future__ import annotations

import pathlib
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class ColumnSpec:
    """What a column of a table means."""

    title: str | None
    """Its name, as the file has it."""
    role: str
    """Such as `source`, `destination`, `relation`, `id`, `reference`, `label`, `feature`, `tensor` or `ignore`."""
    holds: str | None
    """`integer_ids`, `text_ids`, `numbers`, `mask`, `dates`, `vectors` or `classes`, unless it is not read."""
    tensor: str | None
    """The tensor that it becomes, or becomes a part of."""


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    """What an edge list or a node table means."""

    path: pathlib.Path
    format: str
    delimiter: str | None
    """What stands between the cells of a text table. A space is any run of spaces and tabs."""
    header_line: int | None
    """The line of a text table that has the names of its columns, counted from 1."""
    node_types: list[str]
    """The types of an edge list's sources and destinations, or the one type of a node table."""
    columns: list[ColumnSpec]


@dataclass(frozen=True, kw_only=True)
class ImportSpec:
    """What an import takes its files to mean. It prints as plain words, with the options that would change it."""

    format: str
    edge_lists: list[TableSpec]
    node_tables: list[TableSpec]
    node_types: list[str]
    direction: str
    """`as_listed`, `both_ways`, `as_marked` where the files mark some edges as undirected, `mirrored` where each edge
    but a loop gets a reverse whether or not it has one, or `doubled` where loops do too, as in OGB's loader."""
    notes: list[str]
    """What is passed over or should be checked."""
    proposed_schema: str | None
    """For a folder of tables that has no schema, one in YAML to check and save."""
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def spec_from_json(fields: dict[str, Any]) -> ImportSpec:
    for name in "edge_lists", "node_tables":
        fields[name] = [_table_from_json(table) for table in fields[name]]
    return ImportSpec(**fields)


def _table_from_json(fields: dict[str, Any]) -> TableSpec:
    fields["path"] = pathlib.Path(fields["path"])
    fields["columns"] = [ColumnSpec(**column) for column in fields["columns"]]
    return TableSpec(**fields)
