"""Finding the rows of each step that some results need, and computing those."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch

from ... import _native
from ...torch._aggregate import aggregate_all
from ._fusing import fuse
from ._steps import Layer, Step, Sum


@dataclass
class Needs:
    """What some results depend on."""

    rows: dict[Step, int]
    """By each step that matters, the number of its first rows that are read."""
    of_inputs: dict[Step, list[int]] = field(default_factory=dict)
    """By each of those that is not done, in the order of the steps, the rows that it reads of each input."""


def find_needs(steps: Sequence[Step], wanted: Mapping[Step, int], replaced: Mapping[Step, Step]) -> Needs:
    """`steps` are in their order. The `replaced` ones are computed by the steps that they map to."""
    needs = Needs(dict(wanted))
    for step in reversed(steps):
        if step in needs.rows and step.value is None:
            worker = replaced.get(step, step)
            needs.of_inputs[step] = worker.needs(needs.rows[step])
            for source, rows in zip(worker.inputs, needs.of_inputs[step], strict=True):
                needs.rows[source] = max(rows, needs.rows.get(source, 0))
    needs.of_inputs = dict(reversed(needs.of_inputs.items()))
    return needs


def _that_matter(steps: Sequence[Step], wanted: Mapping[Step, int]) -> list[Step]:
    found = set(wanted)
    for step in reversed(steps):
        if step in found and step.value is None:
            found.update(step.inputs)
    return [step for step in steps if step in found and step.value is None]


class Evaluation:
    """One computation of some results. A tensor is let go as soon as the last step that reads it has run."""

    def __init__(
        self,
        steps: Sequence[Step],
        wanted: Mapping[Step, int],
        buffers: _native.Buffers,
        advance: Callable[[float], object] | None,
    ) -> None:
        """`wanted` has the number of each result's first rows. On a whole graph, `advance` is told of each layer."""
        steps = _that_matter(steps, wanted)
        self._wanted, self._buffers, self._advance = wanted, buffers, advance
        self._replaced = fuse(steps, wanted, buffers)
        self._needs = find_needs(steps, wanted, self._replaced)
        self._values: dict[Step, torch.Tensor] = {}
        self._sums_of: defaultdict[Step, list[Sum]] = defaultdict(list)
        # Of each step, how many other readers are still to run, and the most rows that one of them reads.
        self._readers, self._read = Counter(iter(wanted)), dict(wanted)
        for step, all_rows in self._needs.of_inputs.items():
            if isinstance(step, Sum):
                self._sums_of[step.inputs[0]].append(step)
                continue
            for source, rows in zip(self._replaced.get(step, step).inputs, all_rows, strict=True):
                self._readers[source] += 1
                self._read[source] = max(rows, self._read.get(source, 0))

    def run(self) -> dict[Step, torch.Tensor]:
        for step, rows in self._needs.rows.items():
            if step.value is not None:
                self._keep(step, _first(step.value, rows, step.axis))
        for step, of_inputs in self._needs.of_inputs.items():
            if not isinstance(step, Sum):
                self._keep(step, self._compute(step, of_inputs))
        return {step: _first(self._values[step], rows, step.axis) for step, rows in self._wanted.items()}

    def _compute(self, step: Step, of_inputs: Sequence[int]) -> torch.Tensor:
        worker, inputs = self._replaced.get(step, step), []
        for source, rows in zip(worker.inputs, of_inputs, strict=True):
            inputs.append(_first(self._values[source], rows, source.axis))
            self._readers[source] -= 1
            if not self._readers[source]:
                del self._values[source]
        if isinstance(worker, Layer) and self._advance is not None:
            return worker.compute_in_pieces(inputs, self._advance)
        return worker.compute(self._needs.rows[step], inputs)

    def _keep(self, step: Step, value: torch.Tensor) -> None:
        """Keeps what later steps read of a value, and at once makes all its sums over neighbours."""
        if sums := self._sums_of.get(step):
            read = self._read.get(step, 0)
            aggregations = [one.aggregation(self._needs.rows[one]) for one in sums]
            results, first_rows = aggregate_all(value, aggregations, read if read < len(value) else 0, self._buffers)
            value = first_rows if read < len(value) else value
            for one, result in zip(sums, results, strict=True):
                self._keep(one, result.to(one.example.dtype))
            if self._advance is not None:
                self._advance(len(sums))
        if self._readers[step]:
            self._values[step] = value


def _first(value: torch.Tensor, rows: int, axis: int) -> torch.Tensor:
    return value if value.size(axis) == rows else value.narrow(axis, 0, rows)
