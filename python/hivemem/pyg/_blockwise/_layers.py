"""Which of PyG's layers are known to look just one hop far, and the steps that they become.

For the length of a forward pass, such a layer has a `forward` of this file. The layers that only sum their neighbours
keep their own arithmetic, and just their `propagate` is replaced. Any other layer is left alone, and gets all rows.
"""

from __future__ import annotations

import contextlib
import inspect
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import torch
from torch_geometric import nn as pyg

from ...torch._aggregate import Reduce
from ._edges import Edges, NeedsLastHopError, Normalization, SumKind
from ._recording import EdgeValues, Recording, Rows
from ._steps import Given, Layer, Step, Sum

_SUMMING = (pyg.SAGEConv, pyg.GraphConv, pyg.GINConv, pyg.GCNConv)
_BIPARTITE = (pyg.GATConv, pyg.GATv2Conv, pyg.TransformerConv, pyg.GINEConv, pyg.EdgeConv)
_REDUCES: dict[type, Reduce] = {pyg.SumAggregation: "sum", pyg.MeanAggregation: "mean", pyg.MaxAggregation: "max"}
_HOOKS = ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")

# Modules each of whose output rows depends on one input row or, in an aggregation, on one node's messages.
_ROW_WISE = {
    *(getattr(torch.nn, name) for name in ["Linear", "Sequential", "ModuleList", "Identity", "Dropout", "LayerNorm"]),
    *(getattr(torch.nn, name) for name in ["ReLU", "LeakyReLU", "PReLU", "ELU", "GELU", "SiLU", "Tanh", "Sigmoid"]),
    *(
        getattr(pyg.aggr, f"{name}Aggregation")
        for name in ["Sum", "Mean", "Max", "Min", "Mul", "Var", "Std", "Softmax", "PowerMean", "Multi"]
    ),
    *(pyg.Linear, pyg.MLP, pyg.BatchNorm, pyg.aggr.fused.FusedAggregation),
}

_current: ContextVar[Recording | None] = ContextVar("recording", default=None)
# How many forward passes, on any thread, are using each layer's replacements.
_users: Counter[torch.nn.Module] = Counter()
_users_lock = threading.Lock()


def check(model: torch.nn.Module) -> None:
    """Refuses a model that is wrong on mini-batches, or has nothing to gain."""
    layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, pyg.MessagePassing)}
    if not layers:
        raise TypeError(
            f"Blockwise needs a model with PyG's message-passing layers, and {type(model).__name__} has none"
        )
    for name, layer in layers.items():
        if getattr(layer, "cached", False):
            raise ValueError(
                f"layer {name!r} ({type(layer).__name__}) has cached=True, so it would use the first batch's edges for "
                "every batch; turn that off"
            )


@contextlib.contextmanager
def recorded(recording: Recording) -> Iterator[None]:
    """Meanwhile the known layers of the recording's model note their steps, if they are called on this thread."""
    layers = [layer for layer in recording.model.modules() if type(layer) in (*_SUMMING, *_BIPARTITE)]
    with _users_lock:
        layers = [layer for layer in layers if _users[layer] or _is_stock(layer)]
        for layer in layers:
            vars(layer)["forward"] = partial(_forward, layer)
            if type(layer) in _SUMMING:
                vars(layer)["propagate"] = partial(_propagate, layer)
        _users.update(layers)
    outer = _current.set(recording)
    try:
        yield
    finally:
        _current.reset(outer)
        with _users_lock:
            _users.subtract(layers)
            for layer in layers:
                if not _users[layer]:
                    del _users[layer], vars(layer)["forward"]
                    vars(layer).pop("propagate", None)


def _is_stock(layer: Any) -> bool:
    has_hooks = any(getattr(layer, f"_{name}_forward{when}_hooks") for name in _HOOKS for when in ("", "_pre"))
    has_own_methods = not vars(layer).keys().isdisjoint(("forward", "update", *_HOOKS))
    return layer.flow == "source_to_target" and not has_hooks and not has_own_methods and not layer.explain


def _keeps_rows_apart(module: torch.nn.Module) -> bool:
    if isinstance(module, torch.nn.BatchNorm1d):
        return not module.training and module.track_running_stats
    if type(module) is pyg.LayerNorm:
        return bool(module.mode == "node")
    return type(module) in _ROW_WISE and all(map(_keeps_rows_apart, module.children()))


@cache
def _signature(forward: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(forward)


def _forward(layer: Any, *args: Any, **kwargs: Any) -> Any:
    original, recording = partial(type(layer).forward, layer), _current.get()
    if recording is None or not recording.may_defer():
        return original(*args, **kwargs)
    given = _signature(type(layer).forward).bind(layer, *args, **kwargs).arguments
    del given["self"]
    x = given["x"]
    given["x"] = tuple(_noting(recording, end) for end in x) if isinstance(x, tuple | list) else _noting(recording, x)
    deferred = None
    if type(layer) is pyg.GCNConv:
        deferred = _normalized_sum(recording, layer, **given)
    elif type(layer) in _BIPARTITE:
        deferred = _bipartite(recording, layer, **given)
    return original(**given) if deferred is None else deferred


def _noting(recording: Recording, x: Any) -> Any:
    is_plain = type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided and x.ndim == 2
    return recording.add(Given(x)) if is_plain else x


def _ends(recording: Recording, x: Any) -> tuple[Step, Step] | None:
    """The steps of the sources' rows and of the destinations'."""
    ends = x if isinstance(x, tuple) else (x, x)
    if all(
        isinstance(end, Rows) and end.recording is recording and end.ndim == 2 and not end.step.axis for end in ends
    ):
        return ends[0].step, ends[1].step
    return None


def _edges(recording: Recording, edge_index: Any, ends: tuple[Step, Step] | None) -> Edges | None:
    if ends is None:
        return None
    sizes = ends[0].count, ends[1].count
    if isinstance(edge_index, EdgeValues):
        if edge_index.edges.sizes == sizes and not edge_index.edges.may_have_changed():
            return edge_index.edges
        edge_index = edge_index.computed()
    is_list = type(edge_index) is torch.Tensor and edge_index.layout == torch.strided and not edge_index.is_meta
    if not is_list or edge_index.is_floating_point() or edge_index.ndim != 2 or len(edge_index) != 2:
        return None
    # The model may write its list before the step is computed.
    return Edges.of(None, edge_index.clone(), sizes, recording.device)


def _edge_rows(recording: Recording, values: Any, edges: Edges, layer: Any) -> Any:
    """An argument that has a row for each edge."""
    if not isinstance(values, EdgeValues):
        if values is not None and edges.is_partial:
            raise NeedsLastHopError(f"{recording.name_of(layer)} has rows for edges that are not the batch's")
        values = recording.real(values)
        if values is not None and len(values) != len(edges.adjacency.indices):
            count = len(edges.adjacency.indices)
            raise ValueError(f"{recording.name_of(layer)} has {count} edges, and rows for {len(values)} of them")
        return values
    if values.edges is not edges or values.attribute != "edge_weight" or edges.weights is None:
        raise NeedsLastHopError(f"{recording.name_of(layer)} reads the edges' {values.attribute}")
    return edges.weights


def _sum(recording: Recording, layer: Any, source: Step, edges: Edges, kind: SumKind, weights: Any) -> Rows:
    step = Sum(source, edges, kind, weights, partial(recording.name_of, layer))
    return recording.add(step, weights)


def _propagate(layer: Any, edge_index: Any, size: Any = None, **kwargs: Any) -> Any:
    original, recording = partial(type(layer).propagate, layer), _current.get()
    if recording is None:
        return original(edge_index, size=size, **kwargs)
    ends = _ends(recording, kwargs["x"]) if recording.may_defer() and size is None else None
    edges = _edges(recording, edge_index, ends)
    if ends is None or edges is None or not _keeps_rows_apart(layer.aggr_module):
        edge_index, kwargs = recording.real((edge_index, kwargs))
        return original(edge_index, size=size, **kwargs)
    weights = _edge_rows(recording, kwargs.get("edge_weight"), edges, layer)
    if reduce := _REDUCES.get(type(layer.aggr_module)):
        return _sum(recording, layer, ends[0], edges, SumKind(reduce, weights is not None), weights)

    def call(x: tuple[torch.Tensor, torch.Tensor], edge_index: torch.Tensor, weights: torch.Tensor | None) -> Any:
        given = {"edge_weight": weights} if "edge_weight" in kwargs else {}
        return original(edge_index, x=x, size=(len(x[0]), len(x[1])), **given)

    return recording.add(Layer(call, ends, edges, weights, False, partial(recording.name_of, layer)), (weights, layer))


def _normalized_sum(recording: Recording, layer: Any, x: Any, edge_index: Any, edge_weight: Any = None) -> Any:
    """A sum commutes with the layer's weights, so those are applied to the fewer or the wider rows."""
    ends = None if isinstance(x, tuple) else _ends(recording, x)
    edges = _edges(recording, edge_index, ends)
    has_plain_weights = type(layer.lin) is pyg.Linear and layer.lin.bias is None and not layer.lin._forward_hooks
    if edges is None or type(layer.aggr_module) is not pyg.SumAggregation or not has_plain_weights:
        return None
    weights = _edge_rows(recording, edge_weight, edges, layer)
    normalization = Normalization(layer.add_self_loops, layer.improved) if layer.normalize else None
    kind = SumKind("sum", weights is not None, normalization)
    if recording.advance is not None and layer.out_channels < x.size(1):
        out = _sum(recording, layer, _noting(recording, layer.lin(x)).step, edges, kind, weights)
    else:
        out = layer.lin(_sum(recording, layer, x.step, edges, kind, weights))
    return out if layer.bias is None else out + layer.bias


def _bipartite(recording: Recording, layer: Any, x: Any, edge_index: Any, edge_attr: Any = None, **others: Any) -> Any:
    ends = _ends(recording, x)
    edges = _edges(recording, edge_index, ends)
    has_plain_parts = all(map(_keeps_rows_apart, layer.children())) and isinstance(
        getattr(layer, "nn", layer), torch.nn.Module
    )
    if ends is None or edges is None or not has_plain_parts or any(value is not None for value in others.values()):
        return None
    forward: Callable[..., Any] = partial(type(layer).forward, layer)

    def call(x: tuple[torch.Tensor, torch.Tensor], edge_index: torch.Tensor, rows: torch.Tensor | None) -> Any:
        return forward(x, edge_index) if rows is None else forward(x, edge_index, edge_attr=rows)

    rows, adds_loops = _edge_rows(recording, edge_attr, edges, layer), getattr(layer, "add_self_loops", False)
    return recording.add(Layer(call, ends, edges, rows, adds_loops, partial(recording.name_of, layer)), (rows, layer))
