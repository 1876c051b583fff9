"""The embedding module."""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, Self, cast

import torch
from torch.autograd.function import once_differentiable

from .._arrays import ArrayLike, NDArray, elements, id_array
from .._group import Rank
from .._init import Init
from .._keys import Key
from .._partition import Policy
from .._store import Store
from ._gradient import Gradient
from ._hooks import watch
from ._machines import from_all
from ._parameter import TableParameter, Weight
from ._table import Purpose, Table

_unnamed = 0
# Other optimizers may take this many steps before an embedding's own takes its first.
_STEPS_OF_GRACE = 16


class _Load(NamedTuple):
    """The weights that a rank has loaded last, and how often it has loaded any since the last step."""

    times: int
    checksum: int


class Embedding(torch.nn.Embedding):
    """A table of float32 rows that ranks train together, and that is in memory once on each machine.

    One of this package's optimizers trains it. Its one parameter stands for the table, and DDP and dense optimizers
    pass it by. Through that, initialisers, `zero_grad`, `requires_grad_`, clipping and `GradScaler` act on the table.
    """

    key: Key
    store: Store
    """It has the weights and the optimizer's state, so its `checkpoint` and `restore` cover both."""

    # What torch's own embedding has options for.
    padding_idx = max_norm = None
    norm_type = 2.0
    scale_grad_by_freq = sparse = False

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        name: Key | None = None,
        *,
        init: Init | None = None,
        policy: Policy | None = None,
        store: Store | None = None,
        rank: Rank | None = None,
        sharded: bool = False,
    ) -> None:
        """A collective. The rows are by default standard normal, and follow from the first rank's `torch.manual_seed`.

        `policy` says which rank updates each row. `rank` is by default the one that `hivemem.join()` gives. An
        embedding that is made before the ranks have met joins them afterwards, with the first rank's rows.

        If it is `sharded`, each machine holds only its own rows and their optimizer's state. The parts of `policy` are
        then dealt to the machines, which by default own even ranges.
        """
        global _unnamed
        # torch's own embedding would make its table.
        torch.nn.Module.__init__(self)
        self.key = f"embedding-{_unnamed}" if name is None else name
        _unnamed += name is None
        self.store = Store() if store is None else store
        self._table = Table(self.key, (num_embeddings, embedding_dim), init, (policy, sharded), self.store, rank)
        self.num_embeddings, self.embedding_dim = self._table.shape
        # `register_parameter` refuses the name of a property.
        self._parameters["weight"] = TableParameter(torch.empty(0))
        self._begin()

    def _begin(self) -> None:
        """Sets what belongs to this process."""
        self._gradient = Gradient(self._table)
        parameter = self._parameter
        parameter.embedding, parameter.table, parameter.gradient = weakref.ref(self), self._table, self._gradient
        self._optimizer: Callable[[], torch.optim.Optimizer | None] = lambda: None
        self._has_had_gradient = self._has_new_gradient = False
        self._missed_steps = 0
        self._load = _Load(0, 0)
        watch(parameter)

    def __getstate__(self) -> dict[str, Any]:
        """As in torch, the gradient stays behind."""
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        return state | {"_gradient": None, "_optimizer": None, "_unnamed": _unnamed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        global _unnamed
        _unnamed = max(_unnamed, state.pop("_unnamed"))
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._begin()

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls, embeddings: torch.Tensor, freeze: bool = True, **options: Any
    ) -> Self:
        """An embedding that starts with these rows. The `options` are those of making one."""
        rows, width = embeddings.shape
        return cls(rows, width, init=embeddings.detach(), **options).requires_grad_(not freeze)

    @property
    def _parameter(self) -> TableParameter:
        return cast(TableParameter, self._parameters["weight"])

    @property
    def weight(self) -> Weight:  # type: ignore[override]
        """The rows, as a `hivemem.Tensor` to pull, push or put in a dataset."""
        return Weight(self.store[self.key], self._parameter)

    def forward(self, ids: ArrayLike, device: torch.device | str | None = None) -> torch.Tensor:
        """Copies of the rows of `ids`, which may have any shape, on `device` or else on that of `ids`."""
        if torch.compiler.is_compiling():
            # A decorator would import the compiler in every program.
            look_up = torch.compiler.disable(self._look_up)  # type: ignore[no-untyped-call]
            return cast(torch.Tensor, look_up(ids, device))
        return self._look_up(ids, device)

    def _look_up(self, ids: ArrayLike, device: torch.device | str | None) -> torch.Tensor:
        if self._has_had_gradient and torch.is_grad_enabled() and self._parameter.requires_grad:
            self._require_optimizer()
        self._table.settle_for_lookup()
        rows: torch.Tensor = _Rows.apply(self._parameter, self, id_array(ids).copy())
        return rows.to(device if device is not None else ids.device if isinstance(ids, torch.Tensor) else "cpu")

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """The table and its gradient stay as they are. The parameter follows the model, as DDP wants all to."""
        self._parameter.convert(fn)
        return self

    def _require_optimizer(self) -> None:
        if self._optimizer() is None:
            raise RuntimeError(
                f"embedding {self.key!r} has a gradient that no optimizer takes, since torch's own cannot train it; "
                "give it to one of hivemem.torch, such as SparseAdam([embedding]), or freeze it with "
                "requires_grad_(False)"
            )

    def _note_step_of(self, optimizer: torch.optim.Optimizer) -> None:
        """Raises if training goes on without this embedding."""
        is_missed = self._has_new_gradient and self._parameter.requires_grad and optimizer is not self._optimizer()
        self._has_new_gradient = False
        if not is_missed:
            return
        self._require_optimizer()
        self._missed_steps += 1
        if self._missed_steps > _STEPS_OF_GRACE and not self._table.has_stepped:
            raise RuntimeError(
                f"embedding {self.key!r} has had gradients for {_STEPS_OF_GRACE} steps of other optimizers, and its "
                "own has taken none; call its step too, or freeze the embedding with requires_grad_(False) until then"
            )

    def _step(self) -> None:
        self._table.has_stepped = True
        load, self._load = self._load, _Load(0, 0)
        arrivals = self._gradient.meet(Purpose.STEP_AFTER_LOAD if load.times else Purpose.STEP)
        if any(arrival.purpose is Purpose.STEP_AFTER_LOAD for arrival in arrivals):
            self._check_loads(load)
        if any(arrival.may_differ for arrival in arrivals):
            self._table.check_copies()
        self._gradient.step(arrivals)

    def _check_loads(self, load: _Load) -> None:
        """DDP would give every rank the first one's weights. Here the last load counts, and on its machine alone."""
        rank = self._table.rank
        here = rank.all_gather_object(load) if self._table.shards is None else from_all(rank, load)
        last = max(other.times for other in here)
        checksums = {other.checksum if last else None for other in here if other.times == last}
        if len(set().union(*from_all(rank, checksums))) > 1:
            raise RuntimeError(
                f"the ranks have loaded different weights into embedding {self.key!r}, or a machine has loaded none, "
                "and DDP does not broadcast them; load the same state dict on at least one rank of every machine"
            )

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = self.weight.torch()

    def _load_from_state_dict(  # type: ignore[no-untyped-def]
        self, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
    ) -> None:
        key = prefix + "weight"
        unexpected_keys += [other for other in state_dict if strict and other.startswith(prefix) and other != key]
        if key not in state_dict:
            missing_keys.append(key)
        elif (shape := tuple(state_dict[key].shape)) != self.weight.shape:
            error_msgs.append(f"{key} has shape {shape}, and the embedding {self.weight.shape}")
        else:
            rows = elements(state_dict[key], "float32").array
            self.weight[:] = rows
            if self._table.rank._global_size > 1:
                self._load = _Load(self._load.times + 1, zlib.crc32(rows.data))

    def extra_repr(self) -> str:
        """Describes the table when the model is printed."""
        return f"{self.num_embeddings}, {self.embedding_dim}, name={self.key!r}"


class _Rows(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, parameter: TableParameter, embedding: Embedding, ids: NDArray) -> torch.Tensor:
        context.embedding, context.ids = embedding, ids
        return embedding._table.rows._pull(ids).torch()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradients: torch.Tensor) -> tuple[torch.Tensor | None, None, None]:
        embedding: Embedding = context.embedding
        parameter = embedding._parameter
        # As in torch, freezing counts even between forward and backward.
        if parameter.requires_grad:
            embedding._gradient.add(context.ids, gradients)
            embedding._has_had_gradient = embedding._has_new_gradient = True
        return parameter.no_elements() if parameter.is_reduced_by_ddp else None, None, None
