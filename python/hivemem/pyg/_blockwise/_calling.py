"""A model's arguments from a batch, and the seeds' rows of its output."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import MessagePassing

from .._groups import EDGES, NODES, Group
from ._edges import Edges, NeedsLastHopError
from ._recording import EdgeValues, Recording, Rows
from ._steps import Given, Step
from ._summed import SummedEdges

# They are passed where a model takes them and a batch has them. Other attributes are passed only if they are required.
EDGE_ATTRIBUTES = ("edge_weight", "edge_attr", "edge_type")
_ADJACENCY_NAMES = ("edge_index", "adj_t", "adj")
# PyG's names for what is neither `x` nor the edges.
_OTHER_ATTRIBUTES = ("n_id", "e_id", "node_id", "pos", "z", "y", "batch", "time", *EDGE_ATTRIBUTES)


def end_groups(group: Group) -> tuple[Group, Group]:
    assert isinstance(group, tuple)
    return group[0], group[-1]


class Inputs:
    """A batch's attributes, as tensors that note what is done to them."""

    def __init__(
        self,
        recording: Recording,
        dtype: torch.dtype | None,
        stores: Mapping[Group, Mapping[str, Any]],
        counts: Mapping[Group, int],
        summed: Mapping[Group, SummedEdges] | None,
    ) -> None:
        """Floats are converted to `dtype`. `counts` has the number of each type's nodes."""
        self._recording, self._dtype, self._stores, self._summed = recording, dtype, stores, summed
        self.counts, self.is_hetero = counts, NODES not in stores
        self.edges: dict[Group, Edges] = {}
        for group, store in stores.items():
            if summed is not None and group in summed:
                self.edges[group] = summed[group].edges(group, recording.device)
            elif isinstance(group, tuple) and isinstance(edge_index := store.get("edge_index"), torch.Tensor):
                sources, destinations = (counts[end] for end in end_groups(group))
                if edge_index.layout == torch.strided:
                    self.edges[group] = Edges.of(group, edge_index, (sources, destinations), recording.device)

    def moved(self, values: Any) -> Any:
        if not isinstance(values, torch.Tensor):
            return values.to(self._recording.device) if hasattr(values, "to") else values
        return values.to(self._recording.device, self._dtype if values.is_floating_point() else None)

    def _of_group(self, group: Group, name: str) -> Any:
        if group in self.edges and name in _ADJACENCY_NAMES:
            return EdgeValues.of(self._recording, self.edges[group])
        if self._summed is not None and group in self._summed and name in self._summed[group].attributes:
            return EdgeValues.of(self._recording, self.edges[group], name)
        store = self._stores[group]
        names = [other for other in _ADJACENCY_NAMES if other in store] if name in _ADJACENCY_NAMES else [name]
        values = self.moved(store.get(names[0])) if names else None
        if group not in self.counts or type(values) is not torch.Tensor or values.layout != torch.strided:
            return values
        if values.shape[:1] != (self.counts[group],):
            return values
        return self._recording.add(Given(values, (group,) if name == "x" else None))

    def get(self, name: str) -> Any:
        """In a heterogeneous batch, a dictionary by type. It is `None` if no type has the attribute."""
        found = {}
        for group in self._stores if self.is_hetero else (EDGES, NODES):
            # In a homogeneous batch both groups have one store.
            is_elsewhere = group == EDGES and name not in (*_ADJACENCY_NAMES, *EDGE_ATTRIBUTES)
            if not is_elsewhere and (values := self._of_group(group, name)) is not None:
                found[group] = values
                if not self.is_hetero:
                    return values
        return found or None

    def as_batch(self, batch: Data | HeteroData) -> Data | HeteroData:
        """For a model that takes the batch itself."""
        if self._summed is not None:
            raise NeedsLastHopError("the model takes the whole batch")
        out = copy.copy(batch)
        for group, store in stores_of(out).items():
            for name, values in list(self._stores[group].items()):
                is_edges = group != EDGES or name == "edge_index"
                if isinstance(values, torch.Tensor) and is_edges and (group is not NODES or name != "edge_index"):
                    store[name] = (
                        self._of_group(group, name) if name not in _ADJACENCY_NAMES[1:] else self.moved(values)
                    )
        return out


def stores_of(batch: Data | HeteroData) -> dict[Group, Any]:
    if isinstance(batch, Data):
        return {NODES: batch._store, EDGES: batch._store}
    return {store._key: store for store in [*batch.node_stores, *batch.edge_stores]}


def call(model: Any, inputs: Inputs, batch: Data | HeteroData | None, given: Mapping[str, Any]) -> Any:
    """Calls the model with the attributes that its parameters name. The first two default to `x` and the edges."""
    parameters = list(inspect.signature(model.forward).parameters.values())
    required = [one for one in parameters if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD]
    names = {one.name.removesuffix("_dict") for one in parameters}
    has_one = len(required) == 1 == len(parameters) - sum(one.default is not one.empty for one in parameters)
    if has_one and names.isdisjoint(_ADJACENCY_NAMES):
        return model(inputs.as_batch(batch), **given)
    args, kwargs = [], dict(given)
    for position, parameter in enumerate(parameters):
        name = parameter.name.removesuffix("_dict")
        if parameter.kind is parameter.VAR_POSITIONAL and not position:
            args += [kwargs.pop(name) if name in kwargs else inputs.get(name) for name in ("x", "edge_index")]
        elif parameter in required:
            args.append(_required(model, parameter.name, position, inputs, kwargs))
        elif parameter.name not in kwargs and name in ("x", "edge_index", *EDGE_ATTRIBUTES):
            if (values := kwargs.pop(name) if name in kwargs else inputs.get(name)) is not None:
                kwargs[parameter.name] = values
        elif parameter.kind is parameter.VAR_KEYWORD:
            for unnamed in (other for other in EDGE_ATTRIBUTES if other not in names):
                _settle_unnamed(model, unnamed, inputs, kwargs)
    return model(*args, **kwargs)


def _settle_unnamed(model: Any, name: str, inputs: Inputs, given: dict[str, Any]) -> None:
    """A `forward` that takes any keyword does not tell whether it wants an attribute that one of its layers can use."""
    if name in given and given[name] is None:
        del given[name]
    elif given.keys().isdisjoint((name, f"{name}_dict")) and inputs.get(name) is not None:
        layers = (layer for layer in model.modules() if isinstance(layer, MessagePassing))
        if any(name in inspect.signature(type(layer).forward).parameters for layer in layers):
            raise TypeError(
                f"{type(model).__name__}.forward takes any keyword, so it is unclear whether it wants the batch's "
                f"{name}; call model(batch, {name}=batch.{name}) or model(batch, {name}=None)"
            )


def _required(model: Any, parameter: str, position: int, inputs: Inputs, given: dict[str, Any]) -> Any:
    names = [parameter, parameter.removesuffix("_dict")]
    if names[1] not in _OTHER_ATTRIBUTES:
        names += ("x", "edge_index")[position : position + 1]
    for name in names:
        if name in given:
            return given.pop(name)
    for name in names:
        if (values := inputs.get(name)) is not None:
            return values
    raise TypeError(
        f"{type(model).__name__}.forward takes {parameter!r}, which the batch does not have; pass it as in "
        f"model(batch, {parameter}=...)"
    )


def seed_counts(batch: Data | HeteroData) -> dict[Group, int]:
    """For each node type that has seeds, how many of its first nodes they are among."""
    counts: dict[Group, int] = {}

    def include(group: Group, places: torch.Tensor) -> None:
        counts[group] = max(counts.get(group, 0), int(places.max()) + 1 if places.numel() else 0)

    for group, store in stores_of(batch).items():
        if isinstance(group, tuple):
            # A node loader's batch may carry the whole graph's links under this name.
            if "input_id" in store and "edge_label_index" in store and "batch_size" not in store:
                for end, places in zip(end_groups(group), store["edge_label_index"], strict=True):
                    include(end, places)
        elif "batch_size" in store:
            counts[group] = int(store["batch_size"])
        else:
            for name in set(store) & {"src_index", "dst_pos_index", "dst_neg_index"}:
                include(group, store[name])
    if not counts:
        raise ValueError("the batch has no seeds, so it is from no neighbour loader; for a whole graph use `inference`")
    return counts


def map_outputs(
    output: Any, inputs: Inputs, seeds: Mapping[Group, int], cut: Callable[[Any, int], Any], model: str
) -> Any:
    """The output, with what `cut` makes of each tensor and its number of seeds. Types with no seeds are left out."""

    # A nested function that called itself would be a cycle, and keep the batch until the collector runs.
    visit = partial(map_outputs, inputs=inputs, seeds=seeds, cut=cut, model=model)
    if isinstance(output, Mapping) and output and output.keys() <= inputs.counts.keys():
        if not output.keys() & seeds.keys():
            raise ValueError(f"{model} gives outputs for {[*output]}, and the seeds are of {[*seeds]}")
        return {group: visit(output[group], seeds={group: seeds[group]}) for group in output if group in seeds}
    if isinstance(output, Mapping):
        return {name: visit(part) for name, part in output.items()}
    if type(output) in (tuple, list):
        return type(output)(visit(part) for part in output)
    if not isinstance(output, torch.Tensor) or output.ndim == 0:
        return output
    shape = output.step.shape() if isinstance(output, Rows) else output.shape
    fitting = {rows for group, rows in seeds.items() if inputs.counts[group] == shape[0]}
    if not fitting and not isinstance(output, Rows) and shape[0] in seeds.values():
        # The model has taken the seeds' rows itself.
        return output
    if len(fitting) != 1 or isinstance(output, Rows) and output.step.axis:
        nodes = " or ".join(str(inputs.counts[group]) for group in seeds)
        raise ValueError(
            f"{model} gives a tensor of shape {[*shape]}, where Blockwise needs a row for each of the {nodes} nodes "
            "of one type of seeds; do what combines nodes outside the model"
        )
    return cut(output, fitting.pop())


def wanted_rows(output: Any, inputs: Inputs, seeds: Mapping[Group, int], model: str) -> dict[Step, int]:
    wanted: dict[Step, int] = {}

    def note(value: Any, rows: int) -> None:
        if isinstance(value, Rows):
            wanted[value.step] = max(rows, wanted.get(value.step, 0))

    map_outputs(output, inputs, seeds, note, model)
    return wanted
