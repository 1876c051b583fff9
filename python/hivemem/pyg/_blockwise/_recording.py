"""Tensors that note what a model does to them, in place of having it done."""

from __future__ import annotations

import contextlib
import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ... import _native
from ._edges import Edges, NeedsLastHopError
from ._evaluation import Evaluation
from ._row_wise import CONVERSIONS, VIEWS, Call, Function, named, out_of_place, row_wise
from ._steps import RowWise, Step

# What an example with no rows can answer.
_PROPERTIES = {"dtype", "device", "layout", "ndim", "is_cpu", "is_cuda", "is_meta", "is_sparse", "is_nested"}
_QUESTIONS = named("dim", "is_floating_point", "is_complex", "new_zeros", "new_ones", "new_full", "new_empty")


class _Modes(NamedTuple):
    """What torch's functions depend on besides their arguments."""

    has_gradients: bool
    autocast: torch.dtype | None

    @classmethod
    def now(cls, device: str) -> Self:
        is_cast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        return cls(torch.is_grad_enabled(), torch.get_autocast_dtype(device) if is_cast else None)

    @contextlib.contextmanager
    def again(self, device: str) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(self.has_gradients))
            if self.now(device).autocast != self.autocast:
                stack.enter_context(torch.autocast(device, self.autocast, enabled=self.autocast is not None))
            yield


def _state(used: torch.Tensor | torch.nn.Module) -> object:
    """What may change between the noting of a step and its computation."""
    if isinstance(used, torch.nn.Module):
        parameters = (one for one in used.parameters() if not torch.nn.parameter.is_lazy(one))
        return [layer.training for layer in used.modules()], [*map(_state, parameters)]
    return used.requires_grad, None if used.is_inference() else used._version


class Recording:
    """The steps of one forward pass that have yet to be computed."""

    def __init__(
        self,
        model: torch.nn.Module,
        device: torch.device,
        buffers: _native.Buffers,
        is_partial: bool = False,
        advance: Callable[[float], object] | None = None,
    ) -> None:
        """A batch `is_partial` if its last hop has been summed. On a whole graph, `advance` hears of each layer."""
        self.model, self.device, self.is_partial, self.advance = model, device, is_partial, advance
        self.steps: list[Step] = []
        self._buffers, self._modes, self._is_over = buffers, _Modes.now(device.type), False
        self._tensors: list[weakref.ref[Rows]] = []
        # The tensors and layers that the steps will use, each with its state when its step was noted.
        self._states: list[tuple[torch.Tensor | torch.nn.Module, object]] = []

    def add(self, step: Step, others: Any = ()) -> Rows:
        """Notes a step, which will also use the tensors and layers among `others`."""
        if step.value is None:
            self.steps.append(step)
            read = [source.value for source in step.inputs] + tree_leaves(others)
            self._states += [(one, _state(one)) for one in read if isinstance(one, torch.Tensor | torch.nn.Module)]
        rows = Rows.of(self, step)
        self._tensors.append(weakref.ref(rows))
        return rows

    def may_defer(self) -> bool:
        """Whether a step that is noted now will be computed as it would be now."""
        return not self._is_over and _Modes.now(self.device.type) == self._modes

    def evaluate(self, wanted: Mapping[Step, int]) -> dict[Step, torch.Tensor]:
        """The first so many rows of some steps."""
        if any(_state(one) != state for one, state in self._states):
            raise RuntimeError(
                f"{self.current_layer()} writes a tensor in place, or switches a layer's mode or a tensor's "
                "requires_grad, after an earlier layer has used it, which Blockwise cannot follow"
            )
        with self._modes.again(self.device.type):
            return Evaluation(self.steps, wanted, self._buffers, self.advance).run()

    def compute_all(self) -> None:
        """Computes all rows of every tensor that the model still holds."""
        if self.is_partial:
            raise NeedsLastHopError(f"{self.current_layer()} needs the rows of all nodes")
        held = [rows.step for reference in self._tensors if (rows := reference()) is not None]
        for step, value in self.evaluate({step: step.count for step in held if step.value is None}).items():
            step.value, step.inputs = value, []
        self.steps, self._tensors, self._states = [], [], []

    def end(self) -> None:
        self.steps, self._tensors, self._states, self._is_over = [], [], [], True

    def real(self, values: Any) -> Any:
        """The same, with real tensors of all rows in the place of those that only note."""
        if not self._is_over and any(isinstance(leaf, Rows) for leaf in tree_leaves(values)):
            self.compute_all()
        return tree_map_only((Rows, EdgeValues), lambda tensor: tensor.computed(), values)

    def name_of(self, layer: torch.nn.Module) -> str:
        name = next((name for name, other in self.model.named_modules() if other is layer), "")
        return f"layer {name!r} ({type(layer).__name__})" if name else type(layer).__name__

    def current_layer(self) -> str:
        """The name of the model's innermost layer that is being called."""
        layers, frame = {id(layer) for layer in self.model.modules()}, inspect.currentframe()
        while frame is not None and id(frame.f_locals.get("self")) not in layers:
            frame = frame.f_back
        return self.name_of(self.model if frame is None else frame.f_locals["self"])

    def call(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """What becomes of a call of torch's with some of its tensors."""
        if args and isinstance(args[0], Rows) and (answer := self._answer(function, args, kwargs)) is not None:
            return answer
        leaves = tree_leaves((args, kwargs))
        is_own = all(leaf.recording is self and isinstance(leaf, Rows) for leaf in leaves if isinstance(leaf, _Noting))
        if is_own and self.may_defer() and (deferred := self._defer(function, args, kwargs)) is not None:
            return deferred
        args, kwargs = self.real((args, kwargs))
        # Within a `torch.autograd.Function`, both kinds of gradient are off.
        is_in_function = self._modes.has_gradients and not self._is_over and not torch._C._is_fwd_grad_enabled()
        if is_in_function and any(leaf.computed().requires_grad for leaf in leaves if isinstance(leaf, Rows)):
            raise RuntimeError(
                f"{self.current_layer()} hands rows to a torch.autograd.Function or a reentrant checkpoint, through "
                "which Blockwise cannot take gradients"
            )
        return function(*args, **kwargs)

    def _answer(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """The answer to a question about a tensor's shape or kind, if the call is one."""
        step, name = args[0].step, function.__name__
        name = function.__self__.__name__ if name == "__get__" else name  # type: ignore[attr-defined]
        if step.value is not None and not self.is_partial and name in ("shape", "size", "__len__", "numel"):
            return function(step.value, *args[1:], **kwargs)
        if name in _PROPERTIES or function in _QUESTIONS:
            return function(step.example, *args[1:], **kwargs)
        if name not in ("shape", "size", "__len__", "numel"):
            return None
        dim = Call(function, args, kwargs).argument(1, "dim")
        if self.is_partial and (dim is None or dim % step.example.ndim == step.axis):
            raise NeedsLastHopError(f"{self.current_layer()} asks for the number of nodes")
        return function(torch.empty(step.shape(), device="meta"), *args[1:], **kwargs)

    def _defer(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Notes the call and gives its result, if it keeps rows apart."""
        call = Call(function, *tree_map_only(Rows, lambda rows: rows.step, (args, kwargs)))
        if function is torch.nn.functional.dropout and not (call.argument(2, "training") and call.argument(1, "p")):
            return args[0]
        twin = out_of_place(call)
        if twin and (not isinstance(args[0], Rows) or args[0].step.value is not None or args[0].step.has_views):
            return None
        if (found := row_wise(twin or call)) is None:
            return None
        (call, axis), inputs = found, found[0].steps()
        of_examples = tree_map_only(Step, lambda step: step.example, (call.args, call.kwargs))
        with torch.no_grad():
            example = call.function(*of_examples[0], **of_examples[1])
        if function in CONVERSIONS and example is inputs[0].example:
            return args[0]
        if twin and (example.dtype, example.shape) != (args[0].step.example.dtype, args[0].step.example.shape):
            return None

        def result(example: torch.Tensor, output: int | None) -> Rows:
            step = RowWise(call.function, (call.args, call.kwargs), inputs, example, axis, output)
            if function in VIEWS:
                step.has_views = inputs[0].has_views = True
            return self.add(step, (call.args, call.kwargs))

        if twin:
            args[0].step = result(example, None).step
            return args[0]
        if isinstance(example, torch.Tensor):
            return result(example, None)
        return type(example)([result(part, output) for output, part in enumerate(example)])


class _Noting(torch.Tensor):
    """It has no memory. Every function of torch's that is given one comes here instead."""

    recording: Recording

    @classmethod
    def _new(cls, recording: Recording) -> Self:
        tensor: Self = torch.Tensor._make_wrapper_subclass(cls, (0,), device=torch.device("cpu"))
        tensor.recording = recording
        return tensor

    @classmethod
    def __torch_function__(cls, function: Function, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        first = next(leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, _Noting))
        return first.recording.call(function, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, function: Function, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        first = next(leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, _Noting))
        raise RuntimeError(
            f"{first.recording.current_layer()} hands rows to compiled code, which Blockwise cannot follow"
        )

    def __repr__(self) -> str:  # type: ignore[override]
        return f"{type(self).__name__}(not computed)"


class Rows(_Noting):
    """The result of a step."""

    step: Step

    @classmethod
    def of(cls, recording: Recording, step: Step) -> Rows:
        rows = cls._new(recording)
        rows.step = step
        return rows

    def computed(self) -> torch.Tensor:
        if self.step.value is None:
            raise RuntimeError(
                f"this tensor was kept from a call of {type(self.recording.model).__name__}, and Blockwise has "
                "computed only some of its rows; have the model return it instead"
            )
        return self.step.value


class EdgeValues(_Noting):
    """A batch's `edge_index` or, in a partial batch, an attribute of its edges."""

    edges: Edges
    attribute: str

    @classmethod
    def of(cls, recording: Recording, edges: Edges, attribute: str = "edge_index") -> EdgeValues:
        values = cls._new(recording)
        values.edges, values.attribute = edges, attribute
        return values

    def computed(self) -> torch.Tensor:
        return self.edges.edge_index
