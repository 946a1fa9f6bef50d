"""How a training uses its CPU or its GPUs."""
