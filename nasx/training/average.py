"""A moving average of the weights, which is what a recipe with `ema` scores and ships."""

import copy
import math

import torch
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nasx.models.detector import Detector

_RAMP = 2000  # updates; early weights are soon forgotten


class Average:
    """A copy of `model` whose weights follow it. The decay ramps up from 0."""

    def __init__(self, model: Detector, decay: float) -> None:
        self.model, self._decay = copy.deepcopy(model), decay
        self._own, self._followed = (
            [value for value in m.state_dict().values() if value.is_floating_point()]
            for m in (self.model, model)
        )

    @torch.no_grad()
    def update(self, updates: int) -> None:
        kept = self._decay * (1 - math.exp(-updates / _RAMP))
        # torch's AveragedModel takes ten times as long, and its decay cannot ramp up.
        get_ema_multi_avg_fn(kept)(self._own, self._followed, updates)
