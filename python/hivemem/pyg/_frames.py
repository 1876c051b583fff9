"""pytorch-frame's `TensorFrame`, as tensors of a dataset and as the rows of a batch.

A frame `tf` has a node tensor such as `tf.numerical` for each kind of column. Where cells have any length, the node tensor
`tf.KIND.bounds` says where each begins and ends in `tf.KIND.values`. `tf.json` has the columns' names and the rest.
"""

from __future__ import annotations

import copy
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from .._dataset import Dataset
from ._groups import Field, Group, group_of, sizes
from ._rows import Rows

_DESCRIPTION, _VALUES, _BOUNDS = ".json", ".values", ".bounds"
_LABELS = "y"


def is_frame(values: object) -> bool:
    """A program that has a frame has imported pytorch-frame, so nothing else needs it."""
    return "torch_frame" in sys.modules and isinstance(values, sys.modules["torch_frame"].TensorFrame)


def _parts(frame: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each array of a frame, with its kind of column and, among tokens, its key."""
    for kind, values in frame.feat_dict.items():
        if isinstance(values, dict):
            yield from (((kind.value, key), part) for key, part in values.items())
        else:
            yield (kind.value,), values
    if frame.y is not None:
        yield (_LABELS,), frame.y


def _frame_of(like: Any, parts: Mapping[tuple[str, ...], Any], rows: int) -> Any:
    """A frame with the columns of `like`. It is not checked again, which would take longer than a small batch."""
    frame = copy.copy(like)
    frame.feat_dict, frame.y, frame._num_rows = {}, parts.get((_LABELS,)), None if like.col_names_dict else rows
    for kind in like.col_names_dict:
        of_kind = {path[-1]: part for path, part in parts.items() if path[0] == kind.value}
        frame.feat_dict[kind] = parts.get((kind.value,), of_kind)
    return frame


def _is_embedded(part: object) -> bool:
    return isinstance(part, sys.modules["torch_frame"].data.MultiEmbeddingTensor)


def arrays_in(values: object) -> list[Any]:
    """The arrays that have a row for each node, in a frame or in any other attribute."""
    if not is_frame(values):
        return [values]
    return [part.values if _is_embedded(part) else part for _, part in _parts(values)]


def select(field: Field, frame: Any, ids: torch.Tensor, rows: Rows) -> Any:
    """Those rows of a frame in the user's memory."""

    def selected(path: tuple[str, ...], part: Any) -> Any:
        own = field[0], ".".join([field[1], *path])
        if _is_embedded(part):
            return type(part)(len(ids), part.num_cols, rows.select(own, part.values, ids, 0), part.offset)
        return rows.select(own, part, ids, 0)

    return _frame_of(frame, {path: selected(path, part) for path, part in _parts(frame)}, len(ids))


def tensors_of(name: str, frame: Any) -> Iterator[tuple[str, str, Any]]:
    """The domain, the name and the values of each tensor that a dataset holds a frame in."""
    parts = []
    for path, part in _parts(frame):
        stem = ".".join([name, *path])
        if isinstance(part, torch.Tensor):
            parts.append({"path": path, "form": "dense"})
            yield "node", stem, part
        elif _is_embedded(part):
            parts.append({"path": path, "form": "embedded", "offset": part.offset.tolist()})
            yield "node", stem, part.values.reshape(part.num_rows, int(part.offset[-1]))
        else:
            parts.append({"path": path, "form": "ragged"})
            firsts = torch.arange(part.num_rows).unsqueeze(1) * part.num_cols
            yield "node", stem + _BOUNDS, part.offset.cpu().long()[firsts + torch.arange(part.num_cols + 1)]
            yield "other", stem + _VALUES, part.values
    columns = {kind.value: names for kind, names in frame.col_names_dict.items()}
    description = json.dumps({"is": "TensorFrame", "columns": columns, "parts": parts})
    yield "other", name + _DESCRIPTION, np.frombuffer(description.encode(), np.uint8)


def rows_within(bounds: torch.Tensor) -> torch.Tensor:
    """The rows of a ragged tensor that the nodes with these bounds have, end to end."""
    lengths = bounds[:, -1] - bounds[:, 0]
    shifts = (bounds[:, -1] - lengths.cumsum(0)).repeat_interleave(lengths)
    return shifts + torch.arange(len(shifts))


class StoredFrame:
    """A frame that a dataset holds."""

    def __init__(self, group: Group, name: str, description: Mapping[str, Any]) -> None:
        import torch_frame

        self.group, self.name, self._multi = group, name, torch_frame.data
        self._parts = {".".join([name, *part["path"]]): part for part in description["parts"]}
        ragged = [stem for stem, part in self._parts.items() if part["form"] == "ragged"]
        self.ragged: dict[Field, Field] = {(group, stem + _VALUES): (group, stem + _BOUNDS) for stem in ragged}
        self.node_tensors = [stem + _BOUNDS if stem in ragged else stem for stem in self._parts]
        columns = {torch_frame.stype(kind): names for kind, names in description["columns"].items()}
        self._like = torch_frame.TensorFrame(
            {kind: torch.empty(0, len(names)) for kind, names in columns.items()}, columns
        )

    def assemble(self, tensors: Mapping[str, torch.Tensor], rows: int) -> Any:
        """The frame of a batch that has these tensors, by their names in the dataset."""
        parts = {tuple(part["path"]): self._part(stem, part, tensors, rows) for stem, part in self._parts.items()}
        return _frame_of(self._like, parts, rows)

    def _part(self, stem: str, part: Mapping[str, Any], tensors: Mapping[str, torch.Tensor], rows: int) -> Any:
        if part["form"] == "dense":
            return tensors[stem]
        if part["form"] == "embedded":
            return self._multi.MultiEmbeddingTensor(
                rows, len(part["offset"]) - 1, tensors[stem], torch.tensor(part["offset"])
            )
        lengths = np.diff(tensors[stem + _BOUNDS].numpy())
        offset = np.zeros(lengths.size + 1, np.int64)
        np.cumsum(lengths, out=offset[1:])
        return self._multi.MultiNestedTensor(rows, lengths.shape[1], tensors[stem + _VALUES], torch.from_numpy(offset))


def in_dataset(data: Dataset) -> list[StoredFrame]:
    frames = []
    for key in data:
        name = key if isinstance(key, str) else key[1]
        if name.endswith(_DESCRIPTION) and data.domain(key) == "other" and data[key].dtype == "uint8":
            text = data[key].numpy().tobytes()
            if text.startswith(b'{"is": "TensorFrame"'):
                group = next(iter(sizes(data))) if isinstance(key, str) else group_of(key[0], True)
                frames.append(StoredFrame(group, name.removesuffix(_DESCRIPTION), json.loads(text)))
    return frames
