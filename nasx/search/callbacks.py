"""Passing a search's news on to the user's callbacks."""

from collections.abc import Sequence

from nasx.common.callbacks import Callback
from nasx.search import events
from nasx.study.results import trial_json


def with_callbacks(
    listener: events.Listener, callbacks: Sequence[Callback], study: str
) -> events.Listener:
    """A listener that tells `listener` first, and then each callback."""

    def tell(news: events.News) -> None:
        listener(news)
        for callback in callbacks:
            match news:
                case events.EpochEnded(number, epoch, figures):
                    callback.on_epoch(f"{study}:{number}", epoch, figures)
                case events.TrialEnded(trial):
                    callback.on_trial(f"{study}:{trial.trial}", trial_json(trial))

    return tell
