"""Arrays that take long to make from a graph, kept in a folder."""

from __future__ import annotations

import hashlib
import os
import secrets
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..._arrays import NDArray
from ..._dataset import Dataset


def kept(
    path: Path | None, graph: Dataset, settings: object, make: Callable[[], list[NDArray]], message: str | None
) -> list[NDArray]:
    """What `make` gives, or what it gave for this very graph and these `settings`. `message` is shown before it runs.

    The file's name is that of `path` with a hash of both. So no other graph's file is ever read or replaced, nor PyG's.
    """
    if path is not None:
        digest = hashlib.sha256(repr((graph.num_nodes, settings)).encode())
        digest.update(graph.edge_index().reshape(-1).data)
        path = path.with_name(f"{path.stem}.hivemem-{digest.hexdigest()[:32]}.npz")
        if (arrays := _read(path)) is not None:
            return arrays
        path.parent.mkdir(parents=True, exist_ok=True)
    if message is not None:
        print(message, file=sys.stderr)
    arrays = make()
    if path is not None:
        _write(path, arrays)
    return arrays


def _read(path: Path) -> list[NDArray] | None:
    """A file that fails its checksums is made again."""
    try:
        with open(path, "rb") as file, np.load(file) as saved:
            return list(saved.values())
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        return None


def _write(path: Path, arrays: list[NDArray]) -> None:
    """Other ranks may be reading the file, or writing the same."""
    staged = path.with_name(f".{secrets.token_hex(8)}.npz")
    try:
        np.savez(staged, *arrays)
        os.replace(staged, path)
    finally:
        staged.unlink(missing_ok=True)
