"""One run of a search: it wires the parts to the loop, and takes the loop through its phases."""

import errno
from contextlib import closing, suppress
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.log import LogFile
from nasx.common.progress import Progress
from nasx.data.store import DecodedFile, ImageStore
from nasx.search import events
from nasx.search.budget import OVERHEAD_S, Clock
from nasx.search.connections import Connections
from nasx.search.final_scores import final_scoring_seconds, score_on_test
from nasx.search.int8_scores import int8_scoring_seconds, score_in_int8
from nasx.search.loop import SearchLoop
from nasx.search.measuring.graphs import TrialGraphs
from nasx.search.measuring.queue import MeasuringQueue
from nasx.search.measuring.retiming import contenders, retime, retiming_seconds
from nasx.search.preparation import prepare
from nasx.search.sources.base import Source
from nasx.search.sources.baselines import BaselineSource
from nasx.search.sources.retries import RetrySource
from nasx.search.tasks.validation_files import save_samples
from nasx.search.training_queue import TrainingQueue
from nasx.study.ledger import Ledger
from nasx.study.optuna_mirror import OptunaMirror
from nasx.study.view import StudyView
from nasx.training.hardware.compute import one_thread


class Session:
    """Making one checks everything and writes nothing. `run` then does the search."""

    def __init__(
        self, connections: Connections, progress: Progress, listener: events.Listener
    ) -> None:
        self._connections, self._progress, self._tell = connections, progress, listener
        self._study = connections.study
        # This process keeps to one thread throughout, because the cores are the workers'.
        with one_thread():
            self._prepared = prepare(connections, progress)
        self.plan = self._prepared.plan
        self._graphs = TrialGraphs(self._study, self.plan.settings.classes)
        listener(events.Planned(self.plan))

    def run(self, log: LogFile) -> None:
        """Search until the budget ends. However it ends, the study can be continued."""
        try:
            with self._study.locked(), one_thread():
                clock = self._begin_study()
                log.open(self._study.log)
                self._run_loop(clock)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise NasxError(
                f"The disk is full at {error.filename or self._study.folder}. The study "
                f"'{self._study.name}' is intact: free some space, and search again with --study."
            ) from error

    def _begin_study(self) -> Clock:
        study, dataset = self._study, self._prepared.dataset
        if study.exists and not self._connections.stored:
            raise NasxError(f"Another search took the name '{study.name}' just now. Start again.")
        self._report_damage(study.damaged_files(study.stored_trials(), with_checkpoints=True))
        clock = Clock(study, self.plan.budget, self._connections.started)
        study.save_seen_by_baselines(self._prepared.data.seen_by_baselines)
        self._prepared.family.save(study)
        # A study exists once it has its settings, so they come after all that it cannot lack.
        study.save_settings(self.plan.settings)
        save_samples(study.samples, dataset.split("val"))
        if not self.plan.settings.method.ray:
            # Decoding the images now keeps that time out of the first trial's.
            antialias = self.plan.settings.candidate({}).recipe.augment.antialias
            ImageStore(
                DecodedFile.up_to(dataset.split("train"), antialias=antialias), self._progress
            )
        return clock

    def _run_loop(self, clock: Clock) -> None:
        connections, study, settings = self._connections, self._study, self.plan.settings
        with (
            closing(OptunaMirror(study, settings, study.stored_trials())) as mirror,
            closing(MeasuringQueue(connections.device, connections.timing_lock)) as measuring,
        ):
            self._report_damage(mirror.damaged_files)
            trainings = TrainingQueue(connections.executor, study, self._prepared.data)
            ledger = Ledger(study, settings, mirror)
            loop = SearchLoop(ledger, trainings, measuring, self._graphs, clock, self._tell)
            try:
                self._run_phases(loop, clock)
                clock.save(finished=True)
            finally:
                # On a full disk, the trials stay as a kill would leave them.
                with suppress(OSError):
                    loop.pause_unfinished()
                    clock.save()

    def _run_phases(self, loop: SearchLoop, clock: Clock) -> None:
        prepared, study = self._prepared, self._study
        # A killed search leaves its trials queued or running.
        loop.pause_unfinished()
        loop.forget_other_test_scores(prepared.dataset.test_digest)
        loop.work([BaselineSource(prepared.given_baselines)])

        def deadline(view: StudyView) -> float:
            return clock.deadline - self._closing_seconds(view)

        loop.time_untimed(deadline(loop.view))
        if loop.view.awaits_baseline:
            loop.wait_for_timings(deadline(loop.view))

        baselines: list[Source] = [
            RetrySource(loop.view.entered_baselines),
            BaselineSource(prepared.untrained_baselines),
        ]
        scheduler, view = prepared.scheduler, loop.view
        loop.work([scheduler.first_answer], deadline)
        if len(loop.view.trials) > len(view.trials):
            # The trainings are sized by these timings, so drift must not decide them.
            self._time_again(loop, clock)
        unfinished = view.promoted if clock.used_up else [*view.promoted, *view.sampled]
        retries = RetrySource(unfinished, self.plan.budget.trials)
        loop.work([*baselines, retries, scheduler.next_request], deadline)
        if loop.view.awaits_baseline:
            raise NasxError(
                "The model that --speedup refers to could not be timed, so the goal is not known. "
                "Check it with `nasx profile`, and search again with --study."
            )
        view = loop.view
        self._time_again(loop, clock)
        if loop.view is not view:
            # The new timings can move a model past the limit, or make room for another.
            count = len(view.trials)
            loop.work([scheduler.next_request], deadline)
            if len(loop.view.trials) > count:
                self._time_again(loop, clock)
        if scheduler.shortage and (self.plan.budget.trials or not loop.view.choices):
            self._tell(events.CandidatesRanOut(scheduler.shortage))
        last_moment = clock.deadline - OVERHEAD_S / 2
        loop.apply(score_in_int8(loop.view, study, prepared.dataset, last_moment))
        loop.apply(score_on_test(loop.view, study, prepared.dataset, last_moment))

    def _time_again(self, loop: SearchLoop, clock: Clock) -> None:
        loop.wait_for_timings(clock.deadline - OVERHEAD_S)
        last_moment = clock.deadline - OVERHEAD_S / 2
        loop.apply(retime(loop.view, self._connections.device, self._graphs, last_moment))

    def _closing_seconds(self, view: StudyView) -> float:
        """The time to keep back for what follows the last training."""
        retiming_s = retiming_seconds(contenders(view), self._graphs)
        return (
            retiming_s
            + final_scoring_seconds(view, self._prepared.dataset)
            + int8_scoring_seconds(view, self._prepared.dataset)
            + OVERHEAD_S
        )

    def _report_damage(self, files: list[Path]) -> None:
        if files:
            self._tell(events.DamageFound(files))
