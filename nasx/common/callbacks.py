"""How a user's code hears of each epoch and each trial."""

from typing import Any


class Callback:
    """Override either method. `model` names a MODEL: a training's folder, or a trial as run1:7.

    Both run in the caller's own process. An error stops the job, which can then be continued.
    """

    def on_epoch(self, model: str, epoch: int, figures: dict[str, float]) -> None:
        """An epoch has ended. Its figures are its row of history.json, without empty scores."""

    def on_trial(self, model: str, figures: dict[str, Any]) -> None:
        """A search's trial has ended. Its figures are its entry in the JSON of `nasx pareto`."""
