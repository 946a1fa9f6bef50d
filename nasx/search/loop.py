"""The search loop, the only writer of a study's trials: it takes requests and applies events."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from nasx.common.errors import NasxError, NoWeights
from nasx.metrics.pareto import front
from nasx.search import events
from nasx.search.budget import Clock
from nasx.search.failures import FailureStreak
from nasx.search.measuring.graphs import TrialGraphs
from nasx.search.measuring.queue import MeasuringQueue
from nasx.search.measuring.retiming import contenders
from nasx.search.sources.base import FreeSlot, NewTrial, Request, Source
from nasx.search.training_queue import TrainingQueue
from nasx.study.ledger import Ledger
from nasx.study.trial import Stage, Trial
from nasx.study.view import StudyView

_POLL_S = 0.05
_WORKERS_A_SPARE = 8  # For so many workers, one more trial is kept ready.

# When training must be over, on the clock of time.monotonic. It may depend on the study.
Deadline = Callable[[StudyView], float]


class SearchLoop:
    """Takes each trial from its request, through timing and training, to its end."""

    def __init__(
        self,
        ledger: Ledger,
        trainings: TrainingQueue,
        measuring: MeasuringQueue,
        graphs: TrialGraphs,
        clock: Clock,
        listener: events.Listener,
    ) -> None:
        self._ledger, self._clock, self._tell = ledger, clock, listener
        self._trainings, self._measuring, self._graphs = trainings, measuring, graphs
        self._queued: deque[int] = deque()  # They are exported, and wait for a timing or a worker.
        self._timing_errors: dict[str | None, str] = {}  # by graph, until it is submitted again
        self._failed_trials, self._failed_timings = FailureStreak(), FailureStreak()
        self._ends: dict[int, float] = {}  # by queued trial
        self._end = math.inf  # of the present `work`

    @property
    def view(self) -> StudyView:
        return self._ledger.view

    def work(self, sources: Sequence[Source], deadline: Deadline = lambda _: math.inf) -> None:
        """Run what the sources ask for, the earlier ones first, until none has more or time is up.

        Whatever is unfinished then is paused.
        """
        reviewed: StudyView | None = None
        asked: tuple[StudyView, bool] | None = None  # in vain, and whether the device was free
        while True:
            self.apply(self._measuring.poll())
            if self.view is not reviewed:
                reviewed = self.view
                unfinished = [t for t in reviewed.trials if t.in_progress or t.untimed]
                self._graphs.keep_only([*unfinished, *contenders(reviewed)])
                self._end = deadline(reviewed)
            if time.monotonic() >= self._end:
                break
            request, slot = None, self._free_slot()
            if slot and not (asked and asked[0] is self.view and asked[1] == slot.can_time):
                request = next(filter(None, (source(self.view, slot) for source in sources)), None)
                asked = None if request else (self.view, slot.can_time)
            is_exhausted = bool(slot and slot.can_time and not request)
            if request:
                self._admit(request)
            elif is_exhausted and not (self._queued or self._trainings.running):
                break
            else:
                # Only now is it known whether a job will run alone.
                self._start_trainings(is_exhausted)
            self.apply(self._trainings.poll(0 if request else _POLL_S))
            self._clock.tick()
        self.pause_unfinished()

    def apply(self, happened: Iterable[events.Event]) -> None:
        """Write each event into the study, and then pass it on to the listener."""
        for event in happened:
            match event:
                case events.EpochBegun(number, epoch):
                    others, left_s = self._trainings.running - 1, self._end - time.monotonic()
                    self._tell(events.TrainingStatus(self._ledger[number], epoch, others, left_s))
                case events.FilesMade(number, files):
                    self._ledger.write_files(number, files)
                case events.TrainingEnded(number, outcome):
                    self._failed_trials.clear()
                    self._end_trial(self._ledger[number].ended(self._clock.study_s, outcome))
                    self._store_timing_errors()
                case events.TrainingFailed(number, reason, awaits_weights):
                    self._fail(self._ledger[number], reason, awaits_weights=awaits_weights)
                case events.Measured(graph, measurement):
                    self._failed_timings.clear()
                    self._timing_errors.pop(graph, None)
                    self._ledger.add_measurement(graph, measurement)
                case events.MeasuringFailed(graph, reason):
                    self._timing_errors[graph] = reason
                    self._store_timing_errors()
                    self._failed_timings.add(reason)
                case events.FinalScored(number, score, test_digest):
                    self._ledger.put(self._ledger[number].tested(score, test_digest))
                case events.Int8Scored(number, score):
                    self._ledger.put(self._ledger[number].quantised(score))
            self._tell(event)

    def time_untimed(self, deadline: float) -> None:
        """Have the trained trials timed that lack a timing, the likely front first."""
        view = self.view
        device = view.settings.device.key
        trials = [t for t in view.trials if t.untimed and device not in t.timing_errors]
        likely = front([(trial.macs or 0, view.score(trial)) for trial in trials])
        for place in dict.fromkeys([*likely, *range(len(trials))]):
            if time.monotonic() >= deadline:
                return
            trial = self._ledger[trials[place].trial]
            try:
                self._submit_for_timing(trial)
            except NasxError as error:
                self._tell(events.TrialUntimed(trial.trial, str(error)))
            self.wait_for_timings(deadline, backlog=0 if self._measuring.is_here else 2)

    def wait_for_timings(self, deadline: float, backlog: int = 0) -> None:
        """Wait until at most `backlog` are left, the device is away, or the deadline has passed."""
        measuring = self._measuring
        self.apply(measuring.poll())
        while measuring.backlog > backlog and not measuring.away and time.monotonic() < deadline:
            self._tell(events.WaitingForDevice())
            self.apply(measuring.poll(_POLL_S))
            self._clock.tick()

    def pause_unfinished(self) -> None:
        """Stop every training. Each trial keeps its checkpoint for the next run."""
        self._trainings.cancel()
        self._queued.clear()
        for trial in self.view.trials:
            if trial.in_progress:
                self._ledger.put(trial.paused())

    def forget_other_test_scores(self, test_digest: str | None) -> None:
        """Scores on an earlier version of the test split would not compare with new ones."""
        for trial in self.view.trials:
            if test_digest and trial.tested_on not in (None, test_digest):
                self._ledger.put(trial.tested(None, None))

    @property
    def _times_first(self) -> bool:
        """Whether a trial's training waits for its timing."""
        return self._measuring.is_here or self.view.max_latency_ms is not None

    def _free_slot(self) -> FreeSlot | None:
        """A board times the next candidate while this one trains. A local timing runs alone."""
        measuring, trainings = self._measuring, self._trainings
        ahead = 0 if measuring.is_here else 1
        spare = ahead + trainings.workers // _WORKERS_A_SPARE
        is_busy = measuring.backlog > ahead and not measuring.away
        can_time = not is_busy and len(self._queued) < trainings.free + spare
        if is_busy and not (measuring.is_here or trainings.running):
            self._tell(events.WaitingForDevice())
        # While a board builds engines, the workers can carry on what is timed already.
        is_idle = sum(map(self._is_ready, self._queued)) < trainings.free
        if not (can_time or (is_idle and not measuring.is_here)):
            return None
        waiting = 0 if measuring.away else measuring.backlog + 1
        build_s = self.view.settings.device.engine_build_s
        timing_s = waiting * (measuring.usual_seconds or build_s)
        return FreeSlot(self._end - time.monotonic(), timing_s, can_time, trainings.workers)

    def _is_ready(self, number: int) -> bool:
        trial = self._ledger[number]
        is_decided = trial.measurement or trial.graph in self._timing_errors
        return bool(is_decided or self._measuring.away or not self._times_first)

    def _admit(self, request: Request) -> None:
        if isinstance(request, NewTrial):
            trial = self._ledger.add(request.trial, request.files)
            self._ends[trial.trial] = time.monotonic() + request.seconds
        else:
            trial = self._ledger.put(self._ledger[request.trial].requeued())
        if trial.trained:
            # It is a finished model of the user's, which `time_untimed` takes from here.
            self._tell(events.TrialEnded(trial, self.view))
            return
        try:
            self._submit_for_timing(trial)
        except NasxError as error:
            self._fail(self._ledger[trial.trial], str(error))
        else:
            self._queued.append(trial.trial)

    def _submit_for_timing(self, trial: Trial) -> None:
        """Nothing is sent if its network has been timed before."""
        if trial.measurement is None:
            self._tell(events.TimingBegun(trial.trial))
        if trial.graph is None:
            trial = self._ledger.put(trial.exported(self._graphs.network(trial)))
        if trial.measurement is None:
            # An earlier failure may have been the device's, so this trial gets its own try.
            self._timing_errors.pop(trial.graph, None)
            self._measuring.submit(self._graphs.graph(trial))

    def _start_trainings(self, is_exhausted: bool) -> None:
        for number in list(filter(self._is_ready, self._queued)):
            trial = self._ledger[number]
            error = self._timing_errors.get(trial.graph)
            needs_limit = trial.role != "baseline" and trial.stage is not Stage.INHERITED
            is_too_slow = needs_limit and not self.view.likely_within_limit(trial)
            # Rejecting a training that has begun would throw its checkpoint away.
            is_too_slow = is_too_slow and not self._ledger.has_checkpoint(number)
            if not (error or is_too_slow or self._trainings.free > 0):
                continue
            self._queued.remove(number)
            if error:
                self._fail(trial, error)
            elif is_too_slow:
                self._end_trial(trial.rejected(self._clock.study_s))
            else:
                is_alone = is_exhausted and not (self._queued or self._trainings.running)
                self._start_training(trial, is_alone)

    def _start_training(self, trial: Trial, is_alone: bool) -> None:
        end = min(self._ends.pop(trial.trial, math.inf), self._end)
        try:
            self._trainings.start(trial, self.view, end, is_alone=is_alone)
        except NasxError as error:
            self._fail(trial, str(error), awaits_weights=isinstance(error, NoWeights))
        else:
            self._ledger.put(trial.started())

    def _fail(self, trial: Trial, reason: str, *, awaits_weights: bool = False) -> None:
        self._end_trial(trial.failed(self._clock.study_s, reason, awaits_weights=awaits_weights))
        if not awaits_weights:
            self._failed_trials.add(reason)

    def _end_trial(self, trial: Trial) -> None:
        stored = self._ledger.put(trial)
        self._tell(events.TrialEnded(stored, self.view))

    def _store_timing_errors(self) -> None:
        """Store them with their trials, so that a resumed search rebuilds no engine that failed."""
        device = self.view.settings.device.key
        for trial in self.view.trials:
            error = self._timing_errors.get(trial.graph)
            if error and trial.untimed and device not in trial.timing_errors:
                self._ledger.put(trial.not_timed(device, error))
                self._tell(events.TrialUntimed(trial.trial, error))
