"""The wrapper around a user's model."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Never, Self

import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import MessagePassing
from tqdm import tqdm  # type: ignore[import-untyped]

from ..._blocks import new_buffers
from ..._dataset import Dataset
from .._groups import Group
from . import _calling, _layers
from ._calling import Inputs
from ._edges import NeedsLastHopError
from ._recording import Recording, Rows
from ._steps import Given, Step, Sum
from ._summed import ATTRIBUTE, Summed
from ._whole_graph import as_data


class Blockwise(torch.nn.Module):
    """Runs a PyG model on a neighbour loader's batch, and has each layer compute only the rows that the next one reads.

    `model(batch)` gives what the plain model gives for the seeds, with the same gradients. It shares that model's
    parameters, under the same names. Give it to `DistributedDataParallel`, and not the other way round.
    """

    module: torch.nn.Module
    """The plain model."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        if isinstance(model, Blockwise):
            model = model.module
        if isinstance(model, torch.nn.parallel.DistributedDataParallel | torch.nn.DataParallel):
            raise TypeError(f"wrap the plain model first, as in {type(model).__name__}(Blockwise(model))")
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"Blockwise takes a torch.nn.Module, not {type(model).__name__}")
        _layers.check(model)
        shared = ("_modules", "_parameters", "_buffers", "_non_persistent_buffers_set")
        vars(self).update({name: vars(model)[name] for name in shared}, module=model, training=model.training)
        vars(self)["_memory"] = new_buffers()

    def forward(self, batch: Data | HeteroData, *others: Never, **arguments: Any) -> Any:
        """The outputs of the batch's seeds. In a batch of links those are the nodes that its links point to.

        The model gets the batch's `x` and `edge_index`, its `edge_weight`, `edge_attr` and `edge_type` if it takes
        them, and whatever else it requires by name. `arguments` take the place of those, or go beside them. A model
        that gives a dictionary by node type gives one here too, with the seeds' types.
        """
        if others or not isinstance(batch, Data | HeteroData):
            raise TypeError("Blockwise takes a loader's whole batch, as in model(batch), and anything else by keyword")
        return self._run(batch, _calling.seed_counts(batch), arguments, self._memory, None)

    def inference(self, data: Data | HeteroData | Dataset, *, progress: bool = True, **arguments: Any) -> Any:
        """Every node's output over all of its neighbours, as the plain model gives it in evaluation on the whole graph.

        It goes layer by layer, so each edge is read once a layer. `data` may also be a loader, for the graph of that.
        """
        graph = as_data(data.data if isinstance(data, torch.utils.data.DataLoader) else data)  # type: ignore[attr-defined]
        everything = {store._key: store.num_nodes for store in graph.node_stores}
        layers = sum(isinstance(layer, MessagePassing) for layer in self.module.modules())
        shown = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with keeping_modes(self.module):
            self.module.eval()
            with torch.no_grad(), tqdm(desc="Inference", total=layers, disable=not progress, bar_format=shown) as bar:
                # Little of this size would be used again.
                output = self._run(
                    graph, everything, arguments, new_buffers(1), lambda n: bar.update(min(n, layers - bar.n))
                )
                bar.update(layers - bar.n)
                return output

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _run(
        self,
        batch: Data | HeteroData,
        seeds: Mapping[Group, int],
        arguments: Mapping[str, Any],
        memory: Any,
        advance: Callable[[float], object] | None,
    ) -> Any:
        summed: Summed | None = vars(batch).get(ATTRIBUTE)
        stores, name = _calling.stores_of(batch), type(self.module).__name__
        if summed is not None:
            summed.check(stores)
            if replaced := {key.removesuffix("_dict") for key in arguments} & {"x", "edge_index"}:
                raise NeedsLastHopError(f"the model is given another {replaced.pop()}")
        device, dtype = device_and_dtype(self.module)
        recording = Recording(self.module, device, memory, summed is not None, advance)
        counts = {store._key: store.num_nodes for store in batch.node_stores}
        inputs = Inputs(recording, dtype, stores, counts, None if summed is None else summed.edges)
        try:
            with _layers.recorded(recording):
                output = _calling.call(self.module, inputs, batch, arguments)
            for step in recording.steps if summed is not None else ():
                if isinstance(step, Sum) and reads_features(step):
                    step.value = inputs.moved(summed.edges[step.edges.group].sums.get(step.kind))  # type: ignore[union-attr]
            values = recording.evaluate(_calling.wanted_rows(output, inputs, seeds, name))
        finally:
            recording.end()

        def cut(value: Any, rows: int) -> Any:
            whole = values[value.step] if isinstance(value, Rows) else value
            return whole if len(whole) == rows else whole[:rows]

        return _calling.map_outputs(output, inputs, seeds, cut, name)

    def train(self, mode: bool = True) -> Self:
        """Switches the wrapped model between training and evaluation, as in torch."""
        self.module.train(mode)
        self.training = mode
        return self

    def _apply(self, fn: Any, recurse: bool = True) -> Self:
        self.module._apply(fn, recurse)
        return self

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Returns the plain model's state, under the same keys, so that either can load it."""
        return self.module.state_dict(*args, **kwargs)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self.module._load_from_state_dict(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """The plain model's attributes are its own, such as `reset_parameters`."""
        if name.startswith("__") or "module" not in vars(self):
            raise AttributeError(name)
        return getattr(self.module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if "module" in vars(self) and name not in vars(self) and not hasattr(type(self), name):
            setattr(self.module, name, value)
        else:
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.module,)

    def __repr__(self) -> str:
        return f"Blockwise({self.module!r})"


def device_and_dtype(model: torch.nn.Module) -> tuple[torch.device, torch.dtype | None]:
    """Those of its first message-passing layer that has parameters."""
    layers = [layer for layer in model.modules() if isinstance(layer, MessagePassing)]
    for owner in [*layers, model]:
        if (parameter := next((one for one in owner.parameters() if one.is_floating_point()), None)) is not None:
            return parameter.device, parameter.dtype
    return torch.device("cpu"), None


def reads_features(step: Sum) -> bool:
    """Whether it sums the `x` of its edges' sources, just as the batch has it."""
    source: Step = step.inputs[0]
    if not step.edges.is_partial or not isinstance(source, Given):
        return False
    return source.features_of == (_calling.end_groups(step.edges.group)[0],)


@contextlib.contextmanager
def keeping_modes(model: torch.nn.Module) -> Iterator[None]:
    """Afterwards each layer is in training or in evaluation as it was before."""
    modes = {layer: layer.training for layer in model.modules()}
    try:
        yield
    finally:
        for layer, is_training in modes.items():
            layer.training = is_training
