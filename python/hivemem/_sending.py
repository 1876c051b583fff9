"""Handles in the messages of `multiprocessing`.

An exception while a message is unpickled ends a `Pool`'s result thread or its worker, and the pool then waits for ever.
So a handle that cannot be had arrives all the same, and raises that exception wherever it is used.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any, TypeAlias

Reduced: TypeAlias = tuple[Callable[..., object], tuple[Any, ...]]


class Sendable:
    """A handle whose unpickling depends on another process."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__reduce__ is Sendable.__reduce__ and cls.__reduce_ex__ is object.__reduce_ex__:
            ForkingPickler.register(cls, _reduce_for_message)

    def _reduce(self, is_message: bool) -> Reduced:
        """As `__reduce__`. A message, unlike any other pickle, is unpickled once and soon."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduce(is_message=False)


def _reduce_for_message(handle: Sendable) -> Reduced:
    kind = next(kind for kind in type(handle).__mro__ if kind.__module__.startswith(f"{__package__}."))
    try:
        return _receive, (kind, *handle._reduce(is_message=True))
    except (OSError, MemoryError) as error:
        # A `Queue` would drop the message, and its reader would wait.
        return _lost, (kind, copy.copy(error))


def _receive(kind: type, build: Callable[..., object], arguments: tuple[Any, ...]) -> object:
    try:
        return build(*arguments)
    except Exception as error:  # noqa: BLE001
        # A copy has no traceback, which would hold all that the unpickling held.
        return _lost(kind, copy.copy(error))


def _lost(kind: type, error: Exception) -> object:
    lost: object = object.__new__(_lost_class(kind))
    object.__setattr__(lost, "_error", error)
    return lost


@functools.cache
def _lost_class(kind: type) -> type:
    def get_attribute(self: object, name: str) -> object:
        if name == "__class__":
            return type(self)
        raise copy.copy(object.__getattribute__(self, "_error"))

    def describe(self: object) -> str:
        return f"<{kind.__name__} that did not arrive: {object.__getattribute__(self, '_error')}>"

    members = {"__getattribute__": get_attribute, "__repr__": describe, "__reduce__": None}
    return type(kind)(kind.__name__, (kind,), members)
