"""Finalists: the most promising trials, carried on from their weights for a long schedule."""

import math
from collections.abc import Callable

from nasx.artifacts.trained import SPEC
from nasx.common.errors import NasxError
from nasx.metrics.misreads import LEAST_SCORE
from nasx.metrics.pareto import knee, spread_over
from nasx.search.budget import finalists_share
from nasx.search.sources.base import FreeSlot, NewTrial
from nasx.search.ties import best_bet
from nasx.spec.candidate import Candidate
from nasx.study.folder import Study
from nasx.study.noise import Noise
from nasx.study.settings import Budget
from nasx.study.trial import Promoted, Stage, Trial
from nasx.study.view import StudyView

_LONGER = 3  # With time enough, a finalist's schedule is at least so many times the search's.
# With a goal and time enough, a finalist trains this many times as long as a usual full training.
_MOST_USUAL = 4
_SPARE = 1.1  # on the estimated time of a finalist
# A trial that is new to the data has the most to gain, so its score is multiplied by this.
_NEW_TO_DATA = 2.0
# A trial that takes up to so many times the limit can still go on, at a smaller input.
_SHRINKABLE = 1.4
_HEADROOM = 0.97  # for the part of a model's time that a smaller input does not save
_NEARLY = 0.8  # A schedule that was this share of the wanted one is not run again.


class PromotionSource:
    """Offers the trial that best serves the goal, and those that spread best along the front."""

    def __init__(
        self,
        study: Study,
        budget: Budget,
        training_seconds: Callable[[Candidate], float],
        workers: int = 1,
    ) -> None:
        self._study, self._budget, self._workers = study, budget, workers
        self._training_seconds = training_seconds
        self._seconds: float | None = None  # for all finalists, fixed at the first request

    def kept_back_s(self, view: StudyView) -> float:
        """The time that the search must leave for the finalists, as things stand."""
        if not (self._budget.seconds and view.searched):
            return 0.0
        most_s = self._budget.seconds * finalists_share(view.settings)
        if any(trial.resumable for trial in view.promoted):
            return most_s
        wanted = self._wanted(view, most_s)
        each_s = max((self._training_seconds(candidate) for _, candidate in wanted), default=0.0)
        return min(_SPARE * each_s * math.ceil(len(wanted) / self._workers), most_s)

    def next_request(self, view: StudyView, slot: FreeSlot) -> NewTrial | None:
        current = _current_finalists(view)
        if len(current) >= view.settings.finalists_wanted:
            return None
        if self._seconds is None:
            self._seconds = slot.seconds
            if view.settings.method.finalists is None and not self._budget.seconds:
                # Nobody asked for it, so it may at most double the time of the search.
                self._seconds = sum(trial.seconds or 0 for trial in view.searched)
        for parent, candidate in self._wanted(view, self._seconds):
            if all(trial.origin != Promoted(parent=parent.trial) for trial in current):
                return _promotion(parent, candidate)
        return None

    def _wanted(self, view: StudyView, seconds: float) -> list[tuple[Trial, Candidate]]:
        """The leaders with their schedules, but for those that have had such a training."""
        chosen = leaders(view, Noise(self._study, view))
        each_s = seconds / max(math.ceil(len(chosen) / self._workers), 1)
        asked = view.settings.method.finalist_epochs
        wanted = []
        for parent in chosen:
            try:
                candidate = self._scheduled(parent, view, each_s)
            except NasxError:
                # Its spec is damaged, or there is no time for one epoch.
                continue
            origin = Promoted(parent=parent.trial)
            earlier = [t.epochs or 0 for t in view.promoted if t.origin == origin]
            enough = _NEARLY * (candidate.recipe.epochs or 0)
            is_done = asked in earlier if asked else any(epochs >= enough for epochs in earlier)
            if not is_done:
                wanted.append((parent, candidate))
        return wanted

    def _scheduled(self, parent: Trial, view: StudyView, seconds: float) -> Candidate:
        short = self._study.trial_folder(parent.trial).candidate()
        candidate = short.for_full_training()
        if view.max_latency_ms and parent.likely_ms and not view.likely_within_limit(parent):
            candidate = _shrunk(candidate, view.max_latency_ms / parent.likely_ms)
        usual = short.recipe.full_epochs(view.settings.images["train"])
        epochs = max(usual, _LONGER * (short.recipe.epochs or 0))
        if self._budget.seconds and (view.settings.has_goal or view.yours):
            # Only the finalist will ship, so the time is better spent on it than on more trials.
            epochs = max(epochs, _MOST_USUAL * usual)
        needed_s = self._training_seconds(candidate.changed({"recipe.epochs": epochs}))
        if needed_s > seconds:
            epochs = round(epochs * seconds / needed_s)
        return candidate.changed({"recipe.epochs": view.settings.method.finalist_epochs or epochs})


def leaders(view: StudyView, noise: Noise) -> list[Trial]:
    """The trials that deserve the long schedule, as many as are wanted."""
    wanted, front = view.settings.finalists_wanted, view.front
    chosen = [leader] if (leader := _leader(view, noise)) else []
    if front:
        points = [(math.log(view.cost(trial) or 1), view.score(trial)) for trial in front]
        if not chosen and view.settings.method.finalists is None:
            chosen = [front[knee(points)]]
        reference = points[-1][0] + 0.5, 0.0
        spread = [front[place] for place in spread_over(points, wanted, reference)]
        chosen += [trial for trial in spread if trial not in chosen]
    if view.settings.method.finalists is None:
        chosen = [trial for trial in chosen if view.score(trial) >= LEAST_SCORE]
    return chosen[:wanted]


def _leader(view: StudyView, noise: Noise) -> Trial | None:
    """The trial that is likeliest to answer the user's question, if there is a question."""
    min_ap = view.settings.min_ap
    if min_ap and not view.max_latency_ms:
        good_enough = [trial for trial in view.front if view.score(trial) >= min_ap]
        if good_enough:
            return good_enough[0]
    elif not view.aim_ms:
        return None
    # Timing the trials again can push the best of them past the limit.
    most_ms = (view.aim_ms or math.inf) * (_SHRINKABLE if view.max_latency_ms else 1)
    fitting = [t for t in view.sampled if t.complete and (t.likely_ms or 0) <= most_ms]

    def promise(trial: Trial) -> float:
        kept = min((view.max_latency_ms or math.inf) / (trial.likely_ms or 1), 1)
        return view.score(trial) * kept * (1 if trial.from_finished else _NEW_TO_DATA)

    return best_bet(fitting, promise, view, noise)


def _shrunk(candidate: Candidate, share: float) -> Candidate:
    """At the largest input with under this share of its pixels, since its time goes by those."""
    width, height = candidate.input_wh
    smaller, side = candidate, max(width, height)
    while math.prod(smaller.input_wh) > _HEADROOM * share * width * height:
        side -= 32
        smaller = candidate.changed({"image_size": side}).shaped(width / height)
    return smaller


def _promotion(parent: Trial, candidate: Candidate) -> NewTrial:
    same = {"from_finished"}
    params = dict(parent.params)
    if str(candidate.image_size) == parent.input_size:
        same |= {"graph", "size_bytes", "parameters", "macs"}
    else:
        # Its smaller input need not be on the space's axis.
        params.pop("image_size", None)
    finalist = Trial(
        origin=Promoted(parent=parent.trial),
        stage=Stage.FULL,
        epochs=candidate.recipe.epochs,
        input_size=str(candidate.image_size),
        params=params,
        **parent.model_dump(include=same),
    )
    return NewTrial(finalist, {SPEC: candidate.as_file()})


def _current_finalists(view: StudyView) -> list[Trial]:
    """Those chosen since the last sampled trial. Timing noise alone must not buy more of them."""
    newest = max((trial.trial for trial in view.sampled if trial.trained), default=0)
    epochs = view.settings.method.finalist_epochs
    return [t for t in view.promoted if t.trial > newest and epochs in (None, t.epochs)]
