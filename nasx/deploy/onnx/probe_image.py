"""An image on which a file can be tried where no real one is at hand."""

import numpy as np
import torch
from numpy.typing import NDArray


def probe_image(width: int, height: int) -> NDArray[np.float32]:
    """Seeded blotches of colour at several sizes, which stir every scale as a photograph does."""
    generator = torch.Generator().manual_seed(0)
    blotches = [torch.rand(1, 3, side, side, generator=generator) for side in (4, 16, 64)]
    layers = [torch.nn.functional.interpolate(each, (height, width)) for each in blotches]
    return torch.stack(layers).mean(0).numpy()
