"""A moving average of the weights, which a training with a trunk or an `ema` scores and ships."""

import copy
import math

import torch
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nasx.models.detector import Detector

_RAMP = 2000  # updates; early weights are soon forgotten
_POWER = 8  # The average then lags by about a ninth of the updates so far (Karras et al., 2024).


class Average:
    """A copy of `model` that follows it. With a `decay` of 0, its memory grows with the run."""

    def __init__(self, model: Detector, decay: float) -> None:
        self.model, self._decay = copy.deepcopy(model), decay
        self._own, self._followed = (
            [value for value in m.state_dict().values() if value.is_floating_point()]
            for m in (self.model, model)
        )

    @torch.no_grad()
    def update(self, updates: int) -> None:
        ramped = self._decay * (1 - math.exp(-updates / _RAMP))
        kept = ramped if self._decay else (1 - 1 / updates) ** _POWER
        # torch's AveragedModel takes ten times as long, and its decay cannot ramp up.
        get_ema_multi_avg_fn(kept)(self._own, self._followed, updates)
