"""GraphSAGE written by hand over a batch's blocks, with torch and no PyG."""

import hivemem
import torch
from hivemem.torch import aggregate


class Sage(torch.nn.Module):
    def __init__(self, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList([torch.nn.Linear(2 * features, hidden), torch.nn.Linear(2 * hidden, classes)])

    def forward(self, h: torch.Tensor, blocks: list[hivemem.Block[torch.Tensor]]) -> torch.Tensor:
        for layer, block in zip(self.layers, blocks, strict=True):
            h = layer(torch.cat([h[: block.num_destinations], aggregate(h, block, "mean")], dim=1))
            h = h if block is blocks[-1] else h.relu()
        return h


def main() -> None:
    torch.manual_seed(0)
    data = hivemem.Dataset.generate(4000)
    model = Sage(data["x"].shape[1], 64, int(data["y"].numpy().max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    training = hivemem.NeighborLoader(data, [10, 10], seeds="train_idx", batch_size=64, shuffle=True)
    for _ in range(3):
        for batch in map(hivemem.Batch.torch, training):
            optimizer.zero_grad()
            labels = batch["y"][: batch.batch_size].long()
            torch.nn.functional.cross_entropy(model(batch["x"], batch.blocks), labels).backward()
            optimizer.step()

    batch = hivemem.NeighborLoader(data, [-1, -1]).sample(data["test_idx"].numpy()).torch()
    is_right = model(batch["x"], batch.blocks).argmax(1) == batch["y"][: batch.batch_size]
    print(f"test accuracy {is_right.float().mean():.4f}")


if __name__ == "__main__":
    main()
