"""What each candidate of a pool will cost: to train here, and to run on the device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nasx.common.errors import NasxError
from nasx.data.dataset import Dataset
from nasx.devices.records import Setup
from nasx.search.budget import OVERHEAD_S
from nasx.search.costs.figures import Figures
from nasx.search.costs.operations import Operations
from nasx.search.sampling.pool import Pool
from nasx.spec.candidate import Candidate
from nasx.spec.custom import is_custom, registered
from nasx.study.trial import Trial
from nasx.study.view import StudyView
from nasx.surrogate.encoding import Floats
from nasx.surrogate.gaussian_process import GaussianProcess
from nasx.surrogate.time_model import TimeModel, TimePrior, Timing
from nasx.surrogate.work import by_kind

_FIRST_COUNTED = 24  # candidates that are counted at the start
_BASIS = 150  # counted candidates that the estimates rest on, at most
_PROBE_LIMIT_S = 0.12  # No larger candidate is timed once a step takes this long.
_PROBE_WEIGHT = 0.3  # A few steps say less than a whole training.
_START_STEPS, _REFIT_STEPS = 15, 60  # What loading weights takes, and fitting a cut to its parent.
# A CPU core's rates, in the order of work.KINDS. A GPU's are far from them.
TRAINING_S = np.array([5e-4, 4e-9, 2e-8, 8e-9, 2e-9, 1e-6, 3e-11, 3e-11, 3e-11, 2e-10, 3e-10])
_TRAINING = TimePrior(TRAINING_S, 1, network_deviation=0.05, timing_deviation=0.05)


class CostEstimates:
    """Counts for the candidates that have been built, and estimates for the rest of the pool."""

    def __init__(self, pool: Pool, dataset: Dataset, device: Setup, since_s: float = 0.0) -> None:
        """Trainings that ended before `since_s` may have had another machine, and are ignored."""
        self._pool, self._dataset, self._since_s = pool, dataset, since_s
        self._training, self._latency = TimeModel(_TRAINING), TimeModel(device.latency_prior)
        self._counted: dict[int, Operations] = {}  # by row
        self._known_trainings: set[int] = set()
        self._estimator = GaussianProcess(0.01, 0.1)
        _check_parts(pool.candidates)
        smallest = int(pool.encoded.lines.sum(1).argmin())
        for row in (smallest, *range(min(_FIRST_COUNTED, len(pool)))):
            self.count(row)

    @property
    def knows_device(self) -> bool:
        """Whether anything has been timed there."""
        return len(self._latency) > 0

    @property
    def counted(self) -> int:
        """How many rows have their own counts."""
        return len(self._counted)

    def calibrate(self, time_step: Callable[[Candidate], float]) -> None:
        """Time a few training steps of ever larger candidates, for a first idea of the machine."""
        prior_s = {row: float(each.training @ TRAINING_S) for row, each in self._counted.items()}
        last_s = 0.0
        for row in sorted(prior_s, key=prior_s.__getitem__):
            counts = self._counted[row].training
            if prior_s[row] <= 2 * last_s or (last_s and self._training.time(counts) >= 1):
                continue
            try:
                seconds = time_step(self._pool.candidates[row])
            except NasxError:
                # Its trial, if it gets one, will say what is wrong with it.
                return
            self._training.observe(("probe", row), Timing(counts, row, seconds, _PROBE_WEIGHT))
            last_s = prior_s[row]
            if seconds > _PROBE_LIMIT_S:
                return

    def learn(self, view: StudyView) -> None:
        """Fit the time models to what the trials have shown since the last call."""
        self._learn_from_baselines(view)
        for trial in view.found:
            row = self._pool.row_of(trial)
            if trial.likely_ms:
                self._observe_latency(trial, self.count(row))
            is_recent = (trial.ended_s or 0) > self._since_s
            if (
                trial.seconds
                and trial.epochs_done
                and is_recent
                and trial.trial not in self._known_trainings
            ):
                self._known_trainings.add(trial.trial)
                steps = self._steps(self._pool.candidates[row], trial.epochs_shown)
                timing = Timing(self.count(row).training, row, trial.seconds / steps)
                self._training.observe(row, timing)

    def count(self, row: int) -> Operations:
        """Build the row's candidate, unless it has been, and count its operations."""
        if row not in self._counted:
            self._counted[row] = self.operations(self._pool.candidates[row])
        return self._counted[row]

    def operations(self, candidate: Candidate) -> Operations:
        return Operations.of(candidate, len(self._dataset.classes))

    def predicted_ms(self, row: int) -> float | None:
        return float(self.of_rows([row]).latency_ms[0]) if self.knows_device else None

    def training_seconds(self, candidate: Candidate) -> float:
        step_s = self._training.time(self.operations(candidate).training)
        return float(step_s * self._steps(candidate))

    def overhead_s(self, step_s: Floats, refits: Any) -> Floats:
        """What a job takes beside its steps and its timing. It is scored on val and on test."""
        splits = [self._dataset.splits.get(name, ()) for name in ("val", "test")]
        scoring_steps = sum(map(len, splits)) / self._pool.candidates[0].recipe.batch_size / 2
        return np.asarray(
            OVERHEAD_S + step_s * (scoring_steps + np.where(refits, _REFIT_STEPS, _START_STEPS))
        )

    def trial_seconds(self, trial: Trial, view: StudyView) -> float:
        """What a trial has taken or will take, with an engine build if it needs one."""
        row = self._pool.row_of(trial)
        step_s = self._training.time(self.count(row).training)
        steps = trial.epochs_shown * self._pool.array("steps_per_epoch")[row]
        training_s = trial.seconds or step_s * steps * trial.in_progress
        build_s = view.settings.device.engine_build_s * trial.sampled
        return float(training_s + self.overhead_s(step_s, False) + build_s)

    def of_rows(self, rows: list[int], *, as_new: bool = False) -> Figures:
        """From the rows' own counts. `as_new` takes each for a network that has not been timed."""
        counted = [self.count(row) for row in rows]
        steps = [self._steps(self._pool.candidates[row]) for row in rows]
        step_s = self._training.time(np.array([each.training for each in counted]))
        work = np.array([each.inference for each in counted])
        networks = None if as_new else [each.network for each in counted]
        latency_ms, latency_doubt = self._latency.predict(work, networks)
        return Figures(
            seconds=step_s * steps,
            step_s=step_s,
            latency_ms=latency_ms,
            latency_doubt=latency_doubt,
            parameters=np.array([each.parameters for each in counted], float),
            macs=np.array([each.macs for each in counted], float),
            depthwise=np.array([1 + each.depthwise_share for each in counted]),
        )

    def of_pool(self) -> Figures:
        """For every row. Those that were not counted are estimated from those that were."""
        rows, encoded = list(self._counted), self._pool.encoded
        basis = [rows[at] for at in np.unique(np.linspace(0, len(rows) - 1, _BASIS).astype(int))]
        self._estimator.fit(encoded[basis], np.log(self.of_rows(basis, as_new=True)).T)
        estimates = np.exp(self._estimator.mean(encoded))
        estimates[rows] = np.transpose(self.of_rows(rows))
        return Figures(*estimates.T)

    def least(self, figure: str, enough: float) -> Figures:
        """Those of a candidate with at most `enough` of this figure, or else with the least."""
        while True:
            before = self.counted
            counted = self.of_rows(getattr(self.of_pool(), figure).argsort()[:8].tolist())
            values = getattr(counted, figure)
            # New counts improve the estimates, which may then favour other rows.
            if values.min() <= enough or self.counted == before:
                return Figures(*np.array(counted)[:, [values.argmin()]])

    def _learn_from_baselines(self, view: StudyView) -> None:
        """They give a first idea of the device, and a parent's timing holds for its network too."""
        specs = {each.baseline: each.spec for each in view.settings.space.parents.values()}
        for trial in view.baselines:
            if trial.name in specs:
                timed = specs[trial.name].changed({"image_size": trial.input_size})
                self._observe_latency(trial, self.operations(timed))
            elif trial.work and trial.likely_ms:
                timing = Timing(by_kind(trial.work), trial.graph, trial.likely_ms)
                self._latency.observe(trial.graph, timing)

    def _observe_latency(self, trial: Trial, counted: Operations) -> None:
        assert trial.likely_ms
        timing = Timing(counted.inference, counted.network, trial.likely_ms)
        self._latency.observe(trial.graph, timing)

    def _steps(self, candidate: Candidate, epochs: int | None = None) -> int:
        """A batch of a validation costs about as much as a step, with NMS and AP."""
        recipe = candidate.recipe
        train = recipe.steps_per_epoch(len(self._dataset.split("train")))
        val = recipe.steps_per_epoch(len(self._dataset.split("val")))
        return (epochs or recipe.epochs or 1) * train + val


def _check_parts(candidates: list[Candidate]) -> None:
    """Name a space's mistake now, and not when its candidate's turn comes."""
    for candidate in candidates:
        for role, name in candidate.custom_parts:
            registered(role, name)
        if is_custom(candidate.recipe.loss):
            registered("loss", candidate.recipe.loss)
        if candidate.backbone.from_timm:
            from nasx.models.backbones.imagenet import check_backbone

            check_backbone(candidate)
