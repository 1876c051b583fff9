"""Running a user's own model on just the rows that the seeds need.

The model's `forward` runs as it is, but on tensors that only note what is done to them. That gives a graph of steps,
each of which knows which rows of its inputs it reads. The steps are then computed from the inputs on, each for as many
rows as the later ones read. Anything that is not known to keep rows apart has all rows computed first, so no model
gets another result than it would have had.

| File | Job |
|---|---|
| `_edges` | A batch's edges of one type, and the weights that GCN gives them |
| `_steps` | The kinds of step |
| `_row_wise` | Which of torch's functions keep rows apart |
| `_fusing` | Joining linear layers with the sum, ReLU and dropout after them |
| `_evaluation` | Finding the rows that are needed, and computing them |
| `_recording` | The tensors that note what is done to them |
| `_layers` | Which of PyG's layers are known, and the steps that they become |
| `_calling` | A model's arguments from a batch, and the seeds' rows of its output |
| `_summed` | What a batch has in place of its last hop |
| `_whole_graph` | A dataset as PyG's data, for inference |
| `_module` | `Blockwise` |
| `_first_layer` | Which sums a loader can make for a model, and making them |
"""

from ._edges import SumKind
from ._first_layer import FirstLayer, Sampling
from ._module import Blockwise

__all__ = ["Blockwise", "FirstLayer", "Sampling", "SumKind"]
