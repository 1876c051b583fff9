"""PyG's other samplers, each over a method of the engine."""
