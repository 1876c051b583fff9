"""Tensors that are spread over machines, whose rows travel over `torch.distributed`."""

from ._machines import Machines, machines_of

__all__ = ["Machines", "machines_of"]
