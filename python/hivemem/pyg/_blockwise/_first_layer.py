"""Finding which sums over the last hop a loader can make for a model, and making them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ... import _native
from ..._batch import Batch
from ..._keys import Key
from ..._tensor import Tensor
from ...torch._adjacency import Adjacency
from ...torch._aggregate import Aggregation, with_kernel
from .._attributes import store_of
from .._groups import Field, Group, edge_type_of, node_type_of
from .._rows import as_array
from . import _calling, _layers
from ._calling import EDGE_ATTRIBUTES, Inputs, end_groups
from ._edges import SumKind, after_each_node
from ._evaluation import find_needs
from ._module import Blockwise, device_and_dtype, keeping_modes, reads_features
from ._recording import Recording
from ._steps import Layer, Sum
from ._summed import ATTRIBUTE, Summed, SummedEdges

Source = Callable[[Field], Any]
"""Gives the whole attribute of a group and a name, or `None`."""

_FLOATS = ("float32", "float16", "bfloat16")


@dataclass(frozen=True)
class Sampling:
    """What a loader's batches are like."""

    groups: tuple[Group, ...]
    hops: int
    seed_groups: frozenset[Group]
    attributes: tuple[tuple[Field, tuple[int, ...]], ...]
    """The shapes of the rows of each `x`, and of the attributes of edges that a model may take."""

    @classmethod
    def of(cls, groups: Mapping[Group, int], hops: int, seed_group: Group, source: Source) -> Sampling:
        fields = [(group, name) for group in groups for name in (EDGE_ATTRIBUTES if isinstance(group, tuple) else "x")]
        shapes = [
            (field, tuple(getattr(values, "shape", ())[1:]))
            for field in fields
            if (values := source(field)) is not None
        ]
        seeds = end_groups(seed_group) if isinstance(seed_group, tuple) else [seed_group]
        return cls(tuple(groups), hops, frozenset(seeds), tuple(shapes))


class FirstLayer:
    """The sums of `x` that a model takes over the last hop, which is all that it needs of that hop."""

    def __init__(
        self, sampling: Sampling, sums: dict[Group, set[SumKind]], kinds: set[SumKind], buffers: _native.Buffers
    ) -> None:
        """`kinds` are all that the model uses, in any layer. The model's `buffers` are idle between steps."""
        self._sampling, self._sums, self._buffers = sampling, sums, buffers
        self._has_weights = any(kind.is_weighted for kind in kinds)
        self.needs_places = not all(kind.is_plain for kind in kinds)

    @staticmethod
    def unwrapped(model: Any) -> Blockwise:
        while not isinstance(model, Blockwise):
            if not isinstance(
                inner := getattr(model, "_orig_mod", None) or getattr(model, "module", None), torch.nn.Module
            ):
                raise TypeError(f"a loader's model is a hivemem.pyg.Blockwise, not {type(model).__name__}")
            model = inner
        return model

    @classmethod
    def find(cls, model: Blockwise, sampling: Sampling) -> FirstLayer | None:
        """Has the model note its steps on a small graph, in training and in evaluation. Nothing is computed."""
        sums: dict[Group, set[SumKind]] = {}
        kinds: set[SumKind] = set()
        for is_training in False, True:
            try:
                with _left_as_it_was(model.module):
                    model.module.train(is_training)
                    _note_sums(model.module, sampling, sums, kinds)
            except Exception:  # noqa: BLE001
                # It needs more of the last hop. Any other fault shows when the model gets a real batch.
                return None
        return cls(sampling, sums, kinds, model._memory) if sums else None

    def suits(self, source: Source) -> bool:
        """Whether the attributes, as they are now, can be summed where they lie and need no gradients."""
        fields = [(end_groups(group)[0], "x") for group in self._sums]
        if self._has_weights:
            fields += [field for field, _ in self._sampling.attributes if field[1] == "edge_weight"]
        arrays = [values if isinstance(values, Tensor) else as_array(values) for values in map(source, fields)]
        return all(array is not None and array.dtype in _FLOATS for array in arrays)

    def of_the_engine(self, gathered: Mapping[Field, Tensor]) -> dict[tuple[Group, SumKind], Field]:
        """The sums that the engine's workers can make, as it has their attribute."""
        wanted = [(group, kind) for group, kinds in self._sums.items() for kind in kinds if kind.is_plain]
        fields = {(group, kind): (end_groups(group)[0], "x") for group, kind in wanted}
        return {sum_: field for sum_, field in fields.items() if field in gathered}

    def attach(
        self,
        batch: Any,
        sampled: Batch[torch.Tensor],
        made: Mapping[tuple[Group, SumKind], Key],
        source: Source,
        threads: int,
    ) -> None:
        """Gives a batch its sums in place of its edges. Those that the engine has not `made` are made now."""
        summed: dict[Group, SummedEdges] = {}
        for group in self._sampling.groups:
            if not isinstance(group, tuple):
                continue
            edges = summed[group] = self._edges(group, sampled, source)
            for kind in self._sums.get(group, ()):
                if (group, kind) in made:
                    edges.sums[kind] = sampled[made[group, kind]]
                else:
                    table = source((end_groups(group)[0], "x"))
                    edges.sums[kind] = self._sum(table, self._over_the_graph(group, kind, edges, sampled), threads)
            for name in "edge_index", "num_sampled_edges":
                store_of(batch, group).pop(name, None)
        features = {group: store_of(batch, group)["x"] for (group, name), _ in self._sampling.attributes if name == "x"}
        vars(batch)[ATTRIBUTE] = Summed(summed, features)

    def _edges(self, group: Group, sampled: Batch[torch.Tensor], source: Source) -> SummedEdges:
        sources, destinations = (len(sampled.nodes[node_type_of(end)].n_id) for end in end_groups(group))  # type: ignore[arg-type]
        indptr, weights = _array(sampled, group, "neighbor_ptr"), None
        if self.needs_places:
            places = _array(sampled, group, "neighbor_place")
            places = places.masked_fill(places < 0, sources)
        else:
            listed = sampled.edges[edge_type_of(group)].edge_index[0]
            # One stands for all the rest, since whatever reaches it is refused.
            places = torch.from_numpy(np.append(listed.numpy(), sources))
        if self._has_weights and (all_weights := source((group, "edge_weight"))) is not None:
            e_id = _array(sampled, group, "neighbor_e_id")
            weights = (all_weights if isinstance(all_weights, Tensor) else torch.as_tensor(all_weights))[e_id]
        names = {name for (other, name), _ in self._sampling.attributes if other == group}
        return SummedEdges((sources, destinations), indptr, places, weights, names)

    def _over_the_graph(
        self, group: Group, kind: SumKind, edges: SummedEdges, sampled: Batch[torch.Tensor]
    ) -> Aggregation:
        """The aggregation, with the neighbours' IDs in the graph in place of their places in the batch."""
        partial = edges.edges(group, torch.device("cpu"))
        aggregation = partial.aggregation(kind, partial.weights if kind.is_weighted else None)
        ids = _array(sampled, group, "neighbor_id")
        if kind.normalization is not None and kind.normalization.adds_loops:
            ids = after_each_node(partial.adjacency, ids, sampled.nodes[node_type_of(end_groups(group)[1])].n_id)  # type: ignore[arg-type]
        return Aggregation(Adjacency(aggregation.adjacency.indptr, ids, 0), kind.reduce, aggregation.weights)

    def _sum(self, table: Any, aggregation: Aggregation, threads: int) -> torch.Tensor:
        rows = table if isinstance(table, Tensor) else torch.as_tensor(table)
        if isinstance(rows, torch.Tensor) and rows.requires_grad:
            raise RuntimeError("x has come to need gradients amid an epoch, and the loader's sums have none")
        return with_kernel(rows, aggregation, self._buffers, torch.float32, threads)


def _array(sampled: Batch[torch.Tensor], group: Group, name: str) -> torch.Tensor:
    return sampled._array(sampled._layout.of_edges[edge_type_of(group)][name])


@contextlib.contextmanager
def _left_as_it_was(model: torch.nn.Module) -> Iterator[None]:
    """A layer such as batch normalisation counts its calls before it reads any row."""
    counts = [(one, one.clone()) for one in model.buffers() if not torch.nn.parameter.is_lazy(one) and one.numel() == 1]
    try:
        with keeping_modes(model), torch.random.fork_rng(devices=[]):
            yield
    finally:
        for count, before in counts:
            count.data.copy_(before)


def _note_sums(
    model: torch.nn.Module, sampling: Sampling, sums: dict[Group, set[SumKind]], kinds: set[SumKind]
) -> None:
    """In this graph each type has one node for each hop, and each node has a neighbour in the next hop."""
    hops, (device, dtype) = sampling.hops, device_and_dtype(model)
    stores: dict[Group, dict[str, Any]] = {group: {} for group in sampling.groups}
    summed: dict[Group, SummedEdges] = {}
    for group in sampling.groups:
        if isinstance(group, tuple):
            names = {name for (other, name), _ in sampling.attributes if other == group}
            weights = torch.ones(hops, device="cpu") if "edge_weight" in names else None
            steps = torch.arange(hops + 1, device="cpu")
            summed[group] = SummedEdges((hops, hops), steps, steps[1:], weights, names)
    for (group, name), shape in sampling.attributes:
        if name == "x":
            stores[group][name] = torch.zeros(hops, *shape, device="cpu")
    counts = {group: hops for group in sampling.groups if group not in summed}
    recording = Recording(model, device, _native.Buffers(0), is_partial=True)
    inputs = Inputs(recording, dtype, stores, counts, summed)
    with _layers.recorded(recording):
        output = _calling.call(model, inputs, None, {})
    wanted = _calling.wanted_rows(output, inputs, dict.fromkeys(sampling.seed_groups, 1), type(model).__name__)
    of_features = [step for step in recording.steps if isinstance(step, Sum) and reads_features(step)]
    for step in of_features:
        if step.kind.reduce != "max" or not step.kind.is_weighted:
            step.value = step.example
    rows = find_needs(recording.steps, wanted, {}).rows
    for step in of_features:
        if rows.get(step) == hops:
            sums.setdefault(step.edges.group, set()).add(step.kind)
    kinds.update(step.kind for step in rows if isinstance(step, Sum))
    kinds.update(SumKind("sum", is_weighted=True) for step in rows if isinstance(step, Layer) and step.has_edge_rows)
