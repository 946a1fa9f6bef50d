"""A sampler object of the user's. It sees the axes' real values, and gets only what it asks for."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import optuna
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from nasx.common.errors import NasxError
from nasx.search.sampling.interface import Observation
from nasx.search.sampling.optuna_adapter import OptunaHistory
from nasx.spec.axis import Axis, Params, Value


class UserSampler(OptunaHistory):
    """Each point from `propose` must be answered with `accept` or `refuse`."""

    _asked: optuna.Trial

    def propose(self, history: Sequence[Observation]) -> Params | None:
        """None once the sampler has stopped its study, as an exhausted grid does."""
        with self._explained():
            self._follow(history)
            if self._study.stopped:
                return None
            self._asked = self._study.ask()
            return self._suggest(self._asked)

    def accept(self) -> None:
        """The point becomes the history's next trial."""
        self._unfinished[self._known] = self._asked

    def refuse(self, earlier: Observation | None) -> None:
        """A repeat gets the result of the `earlier` trial. A point past a limit counts as bad."""
        with self._explained():
            if earlier is None:
                self._study.tell(self._asked, state=TrialState.PRUNED)
            elif earlier.state.is_finished():
                self._tell(self._asked, earlier)
            else:
                self._study.tell(self._asked, state=TrialState.FAIL)

    def _suggest_value(self, trial: optuna.Trial, name: str, axis: Axis) -> Value:
        if axis.choices:
            return trial.suggest_categorical(name, axis.choices)
        low, high, step = axis.low, axis.high, axis.step
        assert low is not None and high is not None
        if step is None:
            value = trial.suggest_float(name, low, high, log=axis.log)
        elif isinstance(low, int) and isinstance(step, int):
            # Optuna has no log scale with other steps than 1.
            value = trial.suggest_int(name, low, int(high), step=step, log=axis.log and step == 1)
        else:
            value = round(trial.suggest_float(name, low, high, step=step), 10)
        if not axis.holds(value):
            raise ValueError(f"it proposed {name} {value}, and the space has {axis}")
        return value

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Optuna raises these two kinds where a sampler does not suit its study."""
        try:
            yield
        except (RuntimeError, ValueError) as error:
            name = type(self._study.sampler).__name__
            if "multi-objective" in str(error):
                raise NasxError(
                    f"{name} takes one objective, and this search has two: the score and a cost. "
                    'Give objective="none", or another sampler.'
                ) from error
            raise NasxError(
                f"{name} cannot sample this space: {str(error).rstrip('.')}. The space's axes are "
                f"{', '.join(self._axes)}."
            ) from error


def check_suits(sampler: BaseSampler, axes: Mapping[str, Axis], traded: bool) -> None:
    """Ask a copy for one point, so that a misfit shows before a study is written."""
    try:
        spare = copy.deepcopy(sampler)
    except (TypeError, copy.Error):
        # It holds something such as an open file. Its misfit then shows at the first trial.
        return
    UserSampler(spare, axes, traded).propose([])
