"""Which part owns each node, edge or row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import _native
from ._arrays import ArrayLike, NDArray, id_array, lend_ids, members
from ._keys import EdgeType, Key, type_name


class Policy:
    """Which part owns each of the IDs from 0 to its length. Parts are dealt to ranks in turn."""

    def __init__(self, native: _native.Policy) -> None:
        """Use `even`, `from_sizes` or `from_owners`."""
        self._native = native

    @staticmethod
    def even(length: int, parts: int) -> Policy:
        """Makes a policy that divides `length` IDs into ranges whose sizes differ by at most one."""
        return Policy(_native.Policy.even(length, parts))

    @staticmethod
    def from_sizes(sizes: Sequence[int]) -> Policy:
        """Makes a policy of consecutive ranges with these sizes."""
        return Policy(_native.Policy.from_sizes(list(sizes)))

    @staticmethod
    def from_owners(owners: ArrayLike, parts: int) -> Policy:
        """Makes a policy in which ID `i` belongs to part `owners[i]`."""
        return Policy(_native.Policy.from_owners(parts, lend_ids(id_array(owners, "owners"))))

    @property
    def parts(self) -> int:
        """The number of parts."""
        return len(self.sizes)

    @property
    def sizes(self) -> list[int]:
        """The number of IDs in each part."""
        return self._native.sizes()

    def __len__(self) -> int:
        return sum(self.sizes)

    def owners(self, ids: ArrayLike | None = None) -> NDArray:
        """The part of each of `ids`, by default of all."""
        given = id_array(range(len(self)) if ids is None else ids)
        return np.asarray(self._native.owners(lend_ids(given))).reshape(given.shape)

    def local_ids(self, ids: ArrayLike) -> NDArray:
        """Each ID's position among the IDs of its part."""
        given = id_array(ids)
        return np.asarray(self._native.local_ids(lend_ids(given))).reshape(given.shape)

    def ids(self, part: int) -> NDArray:
        """The IDs of a part, in ascending order, so that indexing them by local IDs gives global ones."""
        return np.asarray(self._native.ids(part))

    def split(self, ids: ArrayLike, index: int, count: int) -> NDArray:
        """Divides IDs, or a mask, into `count` equal shares, and returns share `index`.

        A share has the IDs of that rank's own parts, as far as the shares stay equal.
        """
        return np.asarray(self._native.split(lend_ids(members(ids, len(self))), index, count))

    def __repr__(self) -> str:
        return f"Policy(sizes={self.sizes})"

    def __reduce__(self) -> tuple[Any, ...]:
        owners = self.owners().astype(np.int16)
        if (owners[:-1] <= owners[1:]).all():
            return Policy.from_sizes, (self.sizes,)
        return Policy.from_owners, (owners, self.parts)


class PartitionBook:
    """A policy for each node and edge type of a partitioned dataset."""

    def __init__(self, native: _native.PartitionBook) -> None:
        """Use `Dataset.partition_book`."""
        self._native = native

    @property
    def parts(self) -> int:
        """The number of parts."""
        return self._native.parts

    def nodes(self, node_type: str | None = None) -> Policy:
        """The policy of one node type. With none, it is over the homogeneous IDs of all."""
        return Policy(self._native.policy("node" if node_type is None else f"node~{node_type}"))

    def edges(self, edge_type: EdgeType | str | None = None) -> Policy:
        """The policy of one edge type. With none, it is over the homogeneous IDs of all."""
        return Policy(self._native.policy("edge" if edge_type is None else f"edge~{type_name(edge_type)}"))

    def to_homogeneous(self, of: str | EdgeType, ids: ArrayLike) -> NDArray:
        """The IDs that nodes or edges of one type have among those of all types."""
        name = type_name(of)
        return np.asarray(self._native.to_homogeneous("edge" if ":" in name else "node", name, lend_ids(id_array(ids))))

    def to_typed(self, domain: Literal["node", "edge"], ids: ArrayLike) -> tuple[NDArray, NDArray]:
        """For homogeneous IDs, the position of each one's type in the dataset, and its ID within that type."""
        types, typed = self._native.to_typed(domain, lend_ids(id_array(ids)))
        return np.asarray(types), np.asarray(typed)


@dataclass(frozen=True, kw_only=True)
class Balance:
    """How something is spread over the parts."""

    counts: list[int]
    """How many each part has."""
    imbalance: float
    """The largest count over the mean."""
    balanced: bool
    """Whether no count is over 3% above the mean, or above the mean rounded up where that is more."""


@dataclass(frozen=True, kw_only=True)
class Partition:
    """What `Dataset.partition` made."""

    book: PartitionBook
    """Which part owns each node and edge."""
    method: str
    """The method that was used, which is never `"auto"`."""
    cut: int
    """How many edges have their ends in different parts. An edge and its reverse count as two."""
    nodes: Balance
    """How the nodes are spread over the parts."""
    edges: Balance
    """How the edges are spread over the parts."""
    tensors: dict[Key, Balance]
    """The same for each tensor that was to be balanced."""
