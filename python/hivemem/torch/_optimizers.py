"""Optimizers that change only the rows that have a gradient."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeAlias

import torch

from .._tensor import Tensor
from ._embedding import Embedding
from ._parameter import TableParameter

Embeddings: TypeAlias = "Embedding | Iterable[Embedding | torch.Tensor]"
Duplicates: TypeAlias = Literal["ddp", "mean", "sum"]

# Options of torch's optimizers that these lack. Each does nothing while it is zero or false.
_LACKING = ["amsgrad", "centered", "dampening", "lr_decay", "maximize", "nesterov"]


class SparseOptimizer(torch.optim.Optimizer):
    """What the optimizers have in common. Making one and `step` are collectives, even for a rank with no gradients.

    The arithmetic is that of `torch.optim`, on the rows that have a gradient. `duplicates` says what becomes of several
    gradients for one row in one step. `"ddp"` sums them within a rank and averages over the ranks, as torch does.
    `"mean"` averages them from whichever ranks, as DGL does, and `"sum"` sums them all.

    Each embedding has an entry in `param_groups`, whose options may change between steps, on all ranks alike.
    """

    _trains_tables = True

    def __init__(self, embeddings: Embeddings, kind: str, **options: Any) -> None:
        """Use a subclass. It takes embeddings or their parameters, and replaces any earlier optimizer of theirs.

        The state starts afresh, unless the embedding's store was restored since the last step from a checkpoint that
        has a state of this kind.
        """
        given = [embeddings] if isinstance(embeddings, Embedding | torch.Tensor) else embeddings
        self._embeddings, self._kind = [_embedding_of(one) for one in given], kind
        super().__init__([{"params": [embedding._parameter]} for embedding in self._embeddings], options)
        self._states: list[dict[str, Tensor]] = [{} for _ in self._embeddings]
        for at in range(len(self._embeddings)):
            self._make_state(at)

    def _make_state(self, at: int, has_momentum: bool = False) -> None:
        embedding, options = self._embeddings[at], self._options(at)
        if has_momentum:
            options.setdefault("momentum", 0)
        embedding._table.settle()
        embedding._table.set_optimizer(options, self._state_names(options))
        embedding._optimizer = weakref.ref(self)
        self._states[at] = embedding._table.states(self._state_names(options))

    def __getstate__(self) -> dict[str, Any]:
        self._require_ownership()
        own = {"_embeddings": self._embeddings, "_kind": self._kind, "_states": [list(names) for names in self._states]}
        return super().__getstate__() | own

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # `load_state_dict` calls this too, with the options alone.
        for at, names in enumerate(list(state.get("_states", []))):
            self._embeddings[at]._optimizer = weakref.ref(self)
            self._states[at] = self._embeddings[at]._table.states(names)

    def _state_names(self, options: dict[str, object]) -> list[str]:
        return ["momentum_buffer"] if "momentum" in options else _STATES[self._kind]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Raises an error, since the embeddings are fixed. Make another optimizer for a further one."""
        if len(self.param_groups) == len(self._embeddings):
            raise ValueError("this optimizer's embeddings are fixed; make another optimizer for a further one")
        super().add_param_group(param_group)

    def _options(self, at: int) -> dict[str, object]:
        """An embedding's options, as the engine takes them."""
        group = self.param_groups[at]
        if lacking := [option for option in _LACKING if group.get(option)]:
            raise ValueError(f"{type(self).__name__} has no {lacking[0]}; take it out of param_groups")
        if group.get("momentum") and self._kind != "sgd":
            raise ValueError(f"{type(self).__name__} has no momentum; give a cyclic scheduler cycle_momentum=False")
        options = {option: group[option] for option in self.defaults if option in group} | {"kind": self._kind}
        # The engine keeps a buffer for any momentum that it is given, even for 0.
        if not group.get("momentum") and "momentum_buffer" not in self._states[at]:
            options.pop("momentum", None)
        if self._kind == "adam" and not group["row_steps"]:
            options["kind"] = "sparse_adam"
        return options

    def _require_ownership(self) -> None:
        for embedding in self._embeddings:
            if embedding._optimizer() is not self:
                raise RuntimeError(f"another optimizer has taken over embedding {embedding.key!r}; use that one")

    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        """Applies the gradients of all ranks, and forgets them. Every rank sees the result afterwards."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        self._require_ownership()
        for at, embedding in enumerate(self._embeddings):
            embedding._table.settle_for_step()
            with embedding._table.rank._collective():
                options = self._options(at)
                # A scheduler may have brought in a momentum.
                if list(self._states[at]) != self._state_names(options):
                    self._make_state(at)
                embedding._table.native.set_options(options)
            embedding._step()
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forgets the gradients that the embeddings have collected since the last step."""
        for embedding in self._embeddings:
            embedding._gradient.clear()

    def reset_state(self) -> None:
        """A collective that starts the state afresh, as to fine-tune weights that were restored."""
        self._require_ownership()
        for at, embedding in enumerate(self._embeddings):
            embedding._table.native.forget_restored_state()
            self._make_state(at)

    def state_dict(self) -> dict[str, Any]:
        """The options, and a copy of the state. `Store.checkpoint` saves the state with no copy."""
        copies = [{name: tensor.torch() for name, tensor in states.items()} for states in self._states]
        return super().state_dict() | {"state": dict(enumerate(copies))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes the options and the state of an optimizer of this kind, which may be torch's own. All ranks call it."""
        self._require_ownership()
        saved = [self._fitted(at, state_dict["state"].get(at, {})) for at in range(len(self._embeddings))]
        super().load_state_dict(state_dict | {"state": {}})
        for at, group in enumerate(self.param_groups):
            group.update(self.defaults | group)
            if saved[at].keys() - self._states[at].keys():
                self._make_state(at, has_momentum=True)
            self._embeddings[at]._table.part_from_siblings()
            for name, tensor in self._states[at].items():
                tensor[:] = saved[at].get(name, 0)

    def _fitted(self, at: int, saved: dict[str, Any]) -> dict[str, torch.Tensor]:
        """The `saved` state of one embedding, with the names and the shapes of this optimizer's."""
        shape = self._embeddings[at].weight.shape
        rows = {name: torch.as_tensor(value).to_dense() for name, value in saved.items() if value is not None}
        names = ["momentum_buffer"] if self._kind == "sgd" and "momentum_buffer" in rows else _STATES[self._kind]
        # torch counts the steps of a whole table, and also in optimizers that make no use of them.
        if "step" in rows and rows["step"].ndim == 0:
            count = rows.pop("step").long()
            if "step" in names:
                rows["step"] = count.expand(shape[:1])
        found = {name: tuple(value.shape) for name, value in rows.items()}
        expected = {name: shape[:1] if name == "step" else shape for name in names}
        if found != expected:
            raise ValueError(
                f"the saved state has the shapes {found}, and this optimizer's {expected}; load it into an optimizer "
                "of the same kind, over the same embeddings"
            )
        return rows


def _embedding_of(given: object) -> Embedding:
    embedding = given.embedding() if isinstance(given, TableParameter) else given
    if not isinstance(embedding, Embedding):
        raise TypeError(
            f"this optimizer takes modules of hivemem.torch.Embedding, or their parameters, and not {type(given)}; "
            "give other parameters to one of torch's optimizers"
        )
    return embedding


_STATES = {
    "sgd": [],
    "adagrad": ["sum"],
    "rmsprop": ["square_avg"],
    "adam": ["exp_avg", "exp_avg_sq", "step"],
    "adamw": ["exp_avg", "exp_avg_sq", "step"],
}


class SparseSGD(SparseOptimizer):
    """Gradient descent, which has no state unless it has a momentum.

    As in torch, a momentum moves rows that have no gradient too. Each step then passes over the whole table.
    """

    def __init__(
        self,
        embeddings: Embeddings,
        lr: float = 1e-3,
        momentum: float = 0,
        *,
        weight_decay: float = 0,
        duplicates: Duplicates = "ddp",
    ) -> None:
        super().__init__(embeddings, "sgd", lr=lr, momentum=momentum, weight_decay=weight_decay, duplicates=duplicates)


class SparseAdagrad(SparseOptimizer):
    """Adagrad, whose state is as large as the weights."""

    def __init__(
        self,
        embeddings: Embeddings,
        lr: float = 1e-2,
        eps: float = 1e-10,
        *,
        weight_decay: float = 0,
        duplicates: Duplicates = "ddp",
    ) -> None:
        super().__init__(embeddings, "adagrad", lr=lr, eps=eps, weight_decay=weight_decay, duplicates=duplicates)


class SparseRMSprop(SparseOptimizer):
    """RMSProp, whose state is as large as the weights."""

    def __init__(
        self,
        embeddings: Embeddings,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        *,
        weight_decay: float = 0,
        duplicates: Duplicates = "ddp",
    ) -> None:
        # With a momentum to set, a cyclic scheduler meets this optimizer's error, which names the cure.
        options = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay, "momentum": 0}
        super().__init__(embeddings, "rmsprop", duplicates=duplicates, **options)


class SparseAdam(SparseOptimizer):
    """`torch.optim.SparseAdam`, whose state is twice as large as the weights.

    With `row_steps`, each row counts its own steps as in DGL, and so follows `torch.optim.Adam` over those steps.
    """

    def __init__(
        self,
        embeddings: Embeddings,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        *,
        weight_decay: float = 0,
        duplicates: Duplicates = "ddp",
        row_steps: bool = False,
    ) -> None:
        options = {"lr": lr, "betas": tuple(betas), "eps": eps, "weight_decay": weight_decay}
        super().__init__(embeddings, "adam", duplicates=duplicates, row_steps=row_steps, **options)


class SparseAdamW(SparseOptimizer):
    """Adam with a weight decay that is kept apart from the gradient. Each row counts its own steps."""

    def __init__(
        self,
        embeddings: Embeddings,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        *,
        weight_decay: float = 1e-2,
        duplicates: Duplicates = "ddp",
    ) -> None:
        options = {"lr": lr, "betas": tuple(betas), "eps": eps, "weight_decay": weight_decay}
        super().__init__(embeddings, "adamw", duplicates=duplicates, **options)
